description: A sheet of tests
prompts: ["Put into French: {{ word }}"]
providers: [openai:chat:small-1]
tests: file://words.csv
