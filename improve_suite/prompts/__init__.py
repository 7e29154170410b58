"""How a prompt and a case become a conversation."""
