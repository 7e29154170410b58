- vars: {reply: "2024-03-04"}
  assert:
    - type: contains
      value: "2024-03-04"
- vars: {reply: 2024-01-02}
  assert:
    - type: contains
      value: 2024-01-02
