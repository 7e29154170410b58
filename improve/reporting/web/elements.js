// All that the page shows is built here, from text nodes. No string is ever parsed as HTML.

/** `element("p.quiet", "some text", child)`. A child that is empty or false is left out. */
export function element(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const made = document.createElement(tag);
  if (classes.length) made.className = classes.join(" ");
  for (const child of children) if (child) made.append(child);
  return made;
}

export function button(name, label, action) {
  const made = element(`button.${name}`, label);
  made.type = "button";
  made.addEventListener("click", action);
  return made;
}

export function byId(id) {
  return document.getElementById(id);
}

export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function listed(items) {
  return new Intl.ListFormat("en-GB").format(items);
}
