description: Each assertion that an expression decides, on answers that the test itself gives
prompts: ["{{ answer }}"]
providers: [echo]
assertionTemplates:
  polite: { type: icontains, value: PLEASE }
tests:
  - vars: { answer: ["Tea, please", "Tea", " Tea"] }
    assert: [{ type: equals, value: Tea }]
  - vars: { answer: ["milk, Please", "milk"] }
    assert: [{ $ref: "#/assertionTemplates/polite" }]
  - vars: { answer: ["it's a\\b", "it's ab"], wanted: "'s a\\b" }
    assert: [{ type: contains, value: "{{ wanted }}" }]
  - vars: { answer: ["red and blue", "red", "green"] }
    assert: [{ type: not-contains-all, value: "red, blue" }, { type: contains-any, value: [red, 7] }]
  - vars: { answer: ["price 12", "price ١٢", "cost 12"] }
    assert: [{ type: regex, value: '(?<=price )\d+$' }]
  - vars: { answer: ['{"n": 1}', '{"n": "1"}', 'Here: {"n": 1}'] }
    assert: [{ type: is-json, value: { type: object, properties: { n: { type: number } } } }]
  - vars: { answer: ['So {"a": {"b": 2}} it is', 'So {"b": 2}', "None"] }
    assert: [{ type: contains-json, value: { required: [a] } }]
  - vars: { answer: ['{"b": [1], "a": null}', '{"b": ["1"], "a": null}', "[1]", "No"] }
    assert: [{ type: not-equals, value: { a: null, b: [1] } }]
  - vars: { answer: [kitten, mitten, sitting] }
    assert: [{ type: levenshtein, value: kitten, threshold: 2 }]
  - vars: { answer: ["one two", "one two three four", "two one"] }
    assert: [{ type: word-count, value: { max: 3 } }, { type: starts-with, value: one }]
  - vars: { answer: [ab, a, bc] }
    threshold: 0.6
    assert:
      - { type: contains, value: a, weight: 3 }
      - { type: contains, value: b }
      - { type: contains, value: c }
      - { type: contains, value: z, weight: 0 }
  - vars: { answer: [xy, xz, yz] }
    assert:
      - { type: contains, value: x, metric: has-x }
      - type: assert-set
        threshold: 0.5
        assert: [{ type: contains, value: y }, { type: contains, value: w }]
