// A promptfoo extension that runs only the chosen prompt and tests, and writes down each result.
// program.py copies it beside a job.json, and reads report.jsonl.

const crypto = require("node:crypto");
const fs = require("node:fs");
const path = require("node:path");

// `tests` holds the keys of the tests to run. Without it, all are listed and none is run.
// `otherPrompts` holds the texts of the prompts to leave out. `root` is the scratch copy.
const job = JSON.parse(fs.readFileSync(path.join(__dirname, "job.json"), "utf8"));
const isListing = !job.tests;
const wanted = new Set(job.tests);
const expanding = new Set(); // the variables that can turn one test into several

// JSON that is the same in every scratch copy. A provider is a live object, and may hold a key.
function toJson(value) {
  const json = JSON.stringify(value, (name, item) => {
    if (name === "provider" && typeof item?.callApi === "function") return undefined;
    return typeof item === "function" ? String(item) : item;
  });
  return json.replaceAll(job.root, "");
}

function hash(value) {
  return crypto.createHash("sha256").update(toJson(value)).digest("hex").slice(0, 16);
}

function report(kind, fields) {
  fs.appendFileSync(path.join(__dirname, "report.jsonl"), toJson({ kind, ...fields }) + "\n");
}

function noteExpanding(test) {
  for (const [name, value] of Object.entries(test?.vars ?? {})) {
    if (Array.isArray(value) || /^file:\/\//.test(toJson([value]).slice(2))) expanding.add(name);
  }
}

// A test is known by how it is written, since `transformVars` may give it new values in each run.
function marked(test, mark) {
  noteExpanding(test);
  const { description, vars, assert, metadata, providers, prompts } = test;
  return { ...test, [mark]: hash([description, vars, assert, metadata, providers, prompts]) };
}

function keyOf(test) {
  const values = [...expanding].sort().map((name) => test.vars?.[name]);
  return `${test.improveTest ?? ""}-${hash([test.improveScenario, values])}`;
}

function beforeAll({ suite }) {
  suite.prompts = suite.prompts.filter((prompt) => !job.otherPrompts.includes(prompt.raw));
  for (const { raw, label } of suite.prompts) report("prompt", { text: raw, label });
  for (const provider of suite.providers) {
    report("provider", { id: provider.id(), url: provider.getApiUrl?.() ?? "" });
    if (isListing) provider.delay = 0;
  }

  noteExpanding(suite.defaultTest);
  suite.tests = (suite.tests ?? []).map((test) => marked(test, "improveTest"));
  for (const scenario of suite.scenarios ?? []) {
    scenario.config = scenario.config.map((part) => marked(part, "improveScenario"));
    scenario.tests = scenario.tests?.map((test) => marked(test, "improveTest"));
  }
  if (!isListing) {
    const written = new Set(job.tests.map((key) => key.split("-")[0]));
    suite.tests = suite.tests.filter((test) => written.has(test.improveTest));
  }
}

// A test that brings its own output and has no assertions makes no request.
function beforeEach({ test }) {
  const improveKey = keyOf(test);
  if (wanted.has(improveKey)) return { test: { ...test, improveKey } };
  const skipped = { providerOutput: "skipped", assert: [], vars: {} };
  if (isListing) return { test: { ...skipped, vars: test.vars, improveKey, improveListed: test } };
  return { test: skipped };
}

function flattened(assertions) {
  return (assertions ?? []).flatMap((each) => (each.assert ? flattened(each.assert) : [each]));
}

function afterEach({ test, result }) {
  if (!test.improveKey) return;
  const row = { key: test.improveKey, column: result.provider.label || result.provider.id };
  if (isListing) {
    const listed = test.improveListed;
    report("test", {
      ...row,
      number: result.testIdx,
      prompt: result.prompt.label,
      variables: result.vars,
      written: [listed.assert, listed.threshold, listed.options],
      files: Object.values(listed.vars ?? {}).filter((value) => typeof value === "string"),
      category: String(listed.metadata?.category ?? ""),
      assertions: flattened(listed.assert).map(({ type, metric, value }) => ({ type, metric, value })),
      stores_output: Boolean(listed.options?.storeOutputAs),
    });
    return;
  }
  const grades = (result.gradingResult?.componentResults ?? []).filter((grade) => grade.assertion);
  report("result", {
    ...row,
    passed: result.success,
    output: result.response?.output ?? "",
    error: String(result.error ?? ""),
    crashed: result.failureReason === 2, // promptfoo's ResultFailureReason.ERROR
    tokens: (result.tokenUsage?.total ?? 0) + (result.tokenUsage?.assertions?.total ?? 0),
    grades: grades.map(({ assertion, pass, reason, metadata }) => ({
      type: assertion.type,
      metric: assertion.metric,
      passed: pass,
      reason: String(reason ?? ""),
      unanswered: Boolean(metadata?.graderError),
    })),
  });
}

// promptfoo runs an extension from its command line before the project's own. Those may add or
// change tests, so this one only puts the real hooks at the end of the list.
exports.beforeAll = ({ suite }) => {
  suite.extensions.push(`file://${__filename}:last`);
};

exports.last = (name, context) => ({ beforeAll, beforeEach, afterEach })[name]?.(context);
