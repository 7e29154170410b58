from pathlib import Path

lines = [f"- {line.replace(',', ': ')}\n" for line in Path("prices.csv").read_text().splitlines()]
Path("menu.md").write_text("# Menu\n\n" + "".join(lines))
