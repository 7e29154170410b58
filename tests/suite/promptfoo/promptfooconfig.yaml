# The scripted model replies with whatever follows "Reply: " in its last message.
description: Every supported kind of test, passing and failing
prompts:
  - file://prompt.txt
providers:
  - id: openai:chat:echo
    config:
      temperature: 0.5
      stop: [END]
assertionTemplates:
  brief: {type: python, value: len(output) < 60}
defaultTest:
  vars:
    tone: plain
  assert:
    - {type: not-icontains, value: sorry}
tests:
  - {vars: {reply: Paris}, assert: [{type: equals, value: Paris}], metadata: {category: places}}
  - {vars: {reply: "Paris "}, assert: [{type: equals, value: Paris}]}
  - {vars: {reply: no}, assert: [{type: equals, value: no}]}
  - {vars: {reply: 2.0}, assert: [{type: equals, value: 2}]}
  - {vars: {reply: '{"a": 1.0}'}, assert: [{type: equals, value: {a: 1}}]}
  - {vars: {reply: '{"a": true}'}, assert: [{type: equals, value: {a: 1}}]}
  - {vars: {reply: prose}, assert: [{type: not-equals, value: {a: 1}}]}
  - {vars: {reply: "Sorry, Paris"}, assert: [{type: contains, value: Paris}]}
  - vars: {reply: Sorry}
    options: {disableDefaultAsserts: true}
    assert: [{type: starts-with, value: Sor}]
  - {vars: {reply: " Paris"}, assert: [{type: starts-with, value: Paris}]}
  - {vars: {reply: [paris, Paris, PARIS], city: Paris}, assert: [{type: contains, value: "{{city}}"}]}
  - {vars: {reply: "in {{city}}", city: Évora}, assert: [{type: icontains, value: ÉVORA}]}
  - {vars: {reply: a b}, assert: [{type: contains-all, value: [a, b]}]}
  - {vars: {reply: a b}, assert: [{type: contains-all, value: "a, c"}]}
  - {vars: {reply: a b}, assert: [{type: not-contains-all, value: [a, c]}]}
  - {vars: {reply: "x, y"}, assert: [{type: contains-any, value: '"x, z", q'}]}
  - {vars: {reply: A 42}, assert: [{type: icontains-all, value: [a, 42]}]}
  - {vars: {reply: A}, assert: [{type: not-icontains-any, value: [a, b]}]}
  - {vars: {reply: "12\n\n"}, assert: [{type: regex, value: '^\d+$'}]}
  - {vars: {reply: "12\n"}, assert: [{type: regex, value: '^\d+$'}]}
  - {vars: {reply: "١٢"}, assert: [{type: regex, value: '\d'}]}
  - {vars: {reply: "a\u00a0a $"}, assert: [{type: regex, value: '(?<x>a)\s\k<x> [$]'}]}
  - {vars: {reply: é}, assert: [{type: not-regex, value: '\w'}]}
  - {vars: {reply: "[1]"}, assert: [{type: is-json}]}
  - {vars: {reply: NaN}, assert: [{type: is-json}]}
  - {vars: {reply: "```json\n{}\n```"}, assert: [{type: is-json}]}
  - {vars: {reply: "```json\n{}\n```"}, assert: [{type: contains-json}]}
  - {vars: {reply: "so {a: 1"}, assert: [{type: contains-json}]}
  - {vars: {reply: "so [1]"}, assert: [{type: contains-json}]}
  - vars: {reply: ['{"n": 1}', '{"n": "1"}', prose]}
    assert: [{type: is-json, value: file://schema.json}]
  - vars: {reply: ['{"m": 1} {"n": 2}', '{"m": 1}']}
    assert: [{type: not-contains-json, value: {required: [n]}}]
  - {vars: {reply: [kitten, mitt]}, assert: [{type: levenshtein, value: sitting, threshold: 3}]}
  - {vars: {reply: short}, assert: [$ref: "#/assertionTemplates/brief"]}
  - {vars: {reply: "3"}, assert: [{type: python, value: "int(output) / 10"}]}
  - {vars: {reply: "3"}, assert: [{type: python, value: "int(output) / 10", threshold: 0.5}]}
  - {vars: {reply: prose}, assert: [{type: not-python, value: "json.loads(output)"}]}
  - {vars: {reply: prose}, assert: [{type: not-python, value: "False"}]}
  - {vars: {reply: prose}, assert: [{type: python, value: "'False'"}]}
  - {vars: {reply: prose}, assert: [{type: python, value: "None"}]}
  - {vars: {reply: prose}, assert: [{type: python, value: "(False, 'why')"}]}
  - {vars: {reply: prose}, assert: [{type: python, value: "{'pass': True}"}]}
  - {vars: {reply: prose}, assert: [{type: python, value: "{'pass': True, 'score': 1}"}]}
  - {vars: {reply: prose}, assert: [{type: python, value: "{'pass': True, 'reason': 'ok'}"}]}
  - {vars: {reply: prose}, assert: [{type: python, value: "{'score': 1}"}]}
  - {vars: {reply: "1.5"}, assert: [{type: python, value: "math.floor(float(output)) == 1"}]}
  - vars: {reply: plain}
    assert:
      - type: python
        value: |
          if context["vars"]["tone"] != output:
            return False
          return context["prompt"].endswith("Reply: {{reply}}")
  - vars: {reply: [one two, one]}
    assert: [{type: python, value: file://checks.py, config: {words: 2}}]
  - {vars: {reply: [LOUD, quiet]}, assert: [{type: python, value: "file://checks.py:is_loud"}]}
  - {vars: {reply: [please, now]}, assert: [{type: llm-rubric, value: "Is {{tone}} and polite"}]}
  - {vars: {reply: [please, now]}, assert: [{type: not-llm-rubric, value: Is polite}]}
  - {vars: {reply: please}, assert: [{type: llm-rubric, value: Is polite, threshold: 0.9}]}
  - {vars: {reply: a}, assert: [{type: contains, value: b, weight: 0}]}
  - vars: {reply: [a, b]}
    threshold: 0.7
    assert: [{type: contains, value: a, weight: 3}, {type: contains, value: b}]
  - vars: {reply: [a, c]}
    assert:
      - type: assert-set
        threshold: 0.5
        assert: [{type: contains, value: a}, {type: contains, value: b}]
  - {vars: {reply: file://answer.txt}, assert: [{type: equals, value: file://answer.txt}]}
  - {vars: {reply: [1, 2.5, true]}, assert: [{type: equals, value: "1,2.5,true"}]}
  - {vars: {reply: {a: 1}}, assert: [{type: is-json}]}
  - {vars: {reply: "<b> & 'c'"}}
  - file://tests.csv
  - file://more/*.yaml
  - file://tests.jsonl
