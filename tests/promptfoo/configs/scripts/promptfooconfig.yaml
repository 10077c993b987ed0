description: Assertions in JavaScript and Python
prompts: ["{{ answer }}"]
providers: [echo]
defaultTest:
  vars: { most: 4 }
tests:
  - vars: { answer: [tea, coffee] }
    assert: [{ type: javascript, value: output.length <= context.vars.most }]
  - vars: { answer: ['{"n": 2}', '{"n": 0}'] }
    assert: [{ type: javascript, value: output.n / 4, threshold: 0.5, transform: JSON.parse(output) }]
  - vars: { answer: ["[1]", "no"] }
    assert: [{ type: not-javascript, value: JSON.parse(output).length > 1 }]
  - vars: { answer: [up, UP] }
    assert:
      - type: not-javascript
        value: |
          const loud = output.toUpperCase();
          return { pass: loud === output, score: 1, reason: "compared" };
  - vars: { answer: [milk, water] }
    assert: [{ type: python, value: "len(output) <= context['vars']['most']" }]
  - vars: { answer: [level, lever] }
    assert: [{ type: python, value: "file://checks.py:is_palindrome" }]
