// The data that `mod.rs` and `trials.rs` embed in the page.

type Standing = "meets" | "does-not-meet" | "unmeasured";
type Place = { file: string; line: number };
type Check = { oracle: string; place: Place; passed: boolean; gate: boolean; expected: string; saw: string };
type Usage = { input_tokens: number; output_tokens: number; cost?: number };
type Note = { code: string; message: string; waived?: boolean };
type Part = { kind: string; title: string; text: string; cut: number };
type Estimate = { value: number | null; low: number | null; high: number | null };
type Measured = Estimate & { threshold?: string; decision?: Standing; basis?: string };

type Case = {
  id: string;
  passed: number;
  failed: number;
  faults: number;
  skipped?: number;
  split?: string;
  waived?: boolean;
  failure?: Check;
  fault?: { class: string; message: string };
  assertions?: Assertion[];
};

type Assertion = {
  id: string;
  text: string;
  held: [number, number];
  against?: [number, number];
  about_subject?: boolean;
};

type Probe = {
  id: string;
  class: string;
  state: string;
  reason: string | null;
  waived?: boolean;
  message?: string;
  place?: Place;
  witness?: string;
  p?: number;
  answers?: { part: string; clean: string; edited: string };
  tried?: Record<string, boolean | null>;
};

type SourceLine = {
  number: number;
  text: string;
  status?: string;
  edits?: { id: string; status: string; change: string }[];
};

type Source = { file: string; caught: number; edits: number; lines: SourceLine[] };

type SuiteResult = {
  id: string;
  verdict: string;

  runner: { name: string; model: string | null };
  served_models: string[];
  trials: { expected: number };
  measures: Record<string, Measured>;
  against?: { what: string };
  cases: Case[];
  probes: Probe[];
  strength: Record<string, Estimate & { caught: number; total: number; floor: number | null; decision: string }>;
  requirements: { id: string; statement: string; cases: string[]; probes: string[] }[];
  hints: Note[];
  usage: Usage | null;
  duration_ms: number;
  mutation?: Source[];
};

type Deferral = {
  subject: string | null;
  id: string | null;
  owner: string;
  missing_evidence: string;
  exit_condition: string;
  expires: string | null;
};

type RunResult = {
  run: string | null;
  started: string | null;
  commit: string | null;
  dirty: boolean;
  duration_ms: number;
  suites: SuiteResult[];
  skipped: { suite: string; runner: string; reason: string; replay?: { message: string; stale: string[] } }[];
  subjects: { path: string; suites: string[]; deferred: boolean }[];
  deferred: Deferral[];
  problems: { blocking: boolean; place: Place | null; message: string; help: string | null }[];
};

type SuiteComparison = {
  id: string;
  runner: string;
  against: string;
  verdict: string;
  added: string[];
  changes: { case: string; lost: boolean; before: [number, number]; after: [number, number] }[];
};

type Detail = [stage: string, start: number, end: number, line: number | null, Usage | null, reused: string | null];
type Row = [id: string, arm: string, of: string | null, repetition: number, outcome: string, Detail | null];
type Piece = [text: string, differs: boolean];
type Difference = { old: Piece[]; new: Piece[] };
type Disputed = {
  place: Place;
  case: string | null;
  pass: boolean;
  note: string | null;
  answer: string;
  reply: string;
};
type Unlabelled = {
  key: string;
  suite: string;
  case: string;
  question: string;
  example: string;
  criteria: string[];
  parts: Part[];
};
type Beside = {
  worst: Record<string, [id: string, repetition: number]>;
  disputed: Disputed[];
  differences: (Difference | null)[];
  counts: string;
  word: string;
  notable: boolean;
  reasons: { verdict: string; message: string }[];
  second_arm: string[];
  lined_up: boolean;
  blocked: boolean[];
  planted: (Part | null)[];
};
type MadeFile = { path: string; size: number; digest: string };

type Transcript = {
  parts: Part[];
  files?: MadeFile[];
  checks: Check[];
  differences: Record<number, Difference>;
  metrics: Record<string, number>;
  more_checks: number;
  fault: string | null;
  tags: string[];
};

type LineupCell = { text: string; range: [low: number, value: number, high: number] | null; decision: Standing | null };
type LineupRow = { label: string; threshold: string | null; cells: LineupCell[] };
type LineupTable = { suite: string; columns: string[]; rows: LineupRow[]; tags: LineupRow[]; findings: string[] };

type Gap = {
  kind: string;
  finding: string;
  repair: string;
  rerun: string;
  suite: number | null;
  case: Case | null;
  probe: Probe | null;
};

type Page = {
  result: RunResult;
  headline: string;
  verdict: string;
  exit: number;
  compared: boolean;
  facts: string[];
  answers: { question: string; standing: Standing; word: string; basis: string }[];
  gap: Gap | null;
  advice: string | null;
  suites: Beside[];
  changes: {
    pair: SuiteComparison;
    outcome: string;
    headline: string;
    unchanged: boolean;
    details: string[];
    answers: Record<string, Difference>;
  }[];
  lineups: LineupTable[];
  unpaired: string[];
  mutation_step: string | null;
  unlabelled: Unlabelled[];
  opening: [digest: number, check: number] | null;
  trials: { rows: Row[][]; cut: number; omitted: number };
};

// What the script makes of it.

type Trial = { id: string; arm: string; of: string | null; repetition: number; outcome: string; detail: Detail | null };
/** One suite on one runner. */
type Evaluation = SuiteResult & Beside & { all: Trial[] };
type Filter = { text: string; problems: boolean; differ: boolean };
type Child = Node | string | false | null | undefined;
