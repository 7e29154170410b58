"""What every part uses: the forms of a text, templates, and JSON or YAML."""
