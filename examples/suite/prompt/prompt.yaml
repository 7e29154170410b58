- role: system
  content: "Say who approves the expense: Anna, Ben or Carl. Reply with the name alone."
- role: user
  content: "{{expense}}"
