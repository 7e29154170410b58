"""Reading a promptfoo project, so that each test gives the result that promptfoo gives it.

config       the config, and its prompt file
providers    its model, and the settings for it
references   file:// and $ref
sources      tests as they are written: in the config, in files of data, or in CSV
tests        those tests as cases and criteria, with a list of what is unsupported
asserts      one assertion, made ready to grade an output
matchers     what each plain type of assertion looks for
scripts      assertions in Python
rendering    filling a prompt or a value from a test's vars
"""
