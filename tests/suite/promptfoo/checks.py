def get_assert(output, context):
    is_enough = len(output.split()) >= context["config"]["words"]
    return {"pass": is_enough, "score": float(is_enough), "reason": "counted the words"}


def is_loud(output, context):
    return output.isupper()
