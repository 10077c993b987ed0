description: Two APIs, prompts in files, scenarios and graders
prompts: [file://prompts.txt, file://messages.json]
providers:
  - openai:chat:small-1
  - { id: "anthropic:messages:claude-haiku-4-5", label: haiku, config: { temperature: 0.5 } }
defaultTest:
  options: { provider: "openai:chat:grader-1" }
  assert: [{ type: not-icontains, value: sorry }]
scenarios:
  - config: [{ vars: { city: Lima } }, { vars: { city: 'the "Big Apple"' } }]
    tests:
      - vars: { topic: food }
        assert: [{ type: llm-rubric, value: "Names a dish of {{ city }}" }]
      - vars: { topic: trains }
        assert: [{ type: contains, value: station }, { type: model-graded-closedqa, value: Gives a fare }]
