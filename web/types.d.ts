// What the API of src/surfaces/web gives, for the type checker alone.

interface OpHeading {
  name: string;
  description: string;
  effect: string;
  grants: Record<string, string>;
}

interface Field {
  name: string;
  type: string;
  description: string;
  limits: string;
  required: boolean;
  optional: boolean;
  list: boolean;
  map: boolean;
  fields: Field[];
  choices: string[];
  default?: Value;
}

interface Op extends OpHeading {
  origin: string;
  is_function: boolean;
  may_be_job: boolean;
  needs_trust: boolean;
  fields: Field[];
}

type Value = string | string[] | Values | Values[];
interface Values {
  [name: string]: Value;
}
type Plan = { op: string; argv?: string[] } & Record<string, unknown>;

/** A result, a record or a job: each has some of these. */
interface Call {
  id: string;
  op: string;
  outcome: string;
  ok?: boolean;
  /** Of a call of the page that has become a job, until it ends. */
  job?: string;
  state?: string;
  time?: string;
  created?: string;
  started?: string;
  surface?: string;
  on?: string;
  mode?: string;
  head?: string;
  sandbox?: string;
  command?: string;
  duration_ms?: number;
  exit_code?: number;
  message?: string;
  hint?: string;
  notes?: string[];
  stdout?: string;
  stderr?: string;
  data?: unknown;
  image?: { url?: string };
  /** Of a program that keeps no output. */
  unsaved?: boolean;
  plan?: Plan;
  /** Of a gate that was not run: the call that it needed. */
  blocked_by?: Call;
  /** Of a call that has no record yet. */
  live?: boolean;
  grants?: Record<string, string | boolean | (string | number)[]>;
  standing_grants?: Record<string, string[]>;
  refused_writes?: { path: string }[];
  refused_reads?: { path: string }[];
  refused_hosts?: string[];
  pipe_failures?: { command?: string; stage: number; exit_code: number }[];
  /** A row of a table has these counts in place of the lists. */
  changed?: number;
  refused?: number;
  hidden_failures?: number;
  /** Of the dry run of an undo. */
  fingerprint?: string;
  changes?: FileChange[];
  changes_omitted?: number;
  diff?: string;
}

interface Approval {
  id: string;
  surface: string;
  time: string;
  expires: string;
  plan: Plan;
}

interface FileChange {
  path: string;
  change: string;
}

interface Grant {
  kind: string;
  value: string;
  path?: string;
  target?: string;
  unused?: string;
}

/** A grant that a call was refused. */
interface Lack extends Grant {
  call: string;
  time: string;
  allow: string;
  guarded?: boolean;
}

interface SandboxProcess {
  pid: number;
  call: string;
  argv: string[];
  ports: number[];
}

interface Pulse {
  ops: string;
  log: string;
  running: string[];
  approvals: string[];
}

interface OutputWindow {
  binary: boolean;
  from: number;
  to: number;
  total: number;
  first_line: number;
  last_line: number;
  lines: number;
  middle_lost: boolean;
  end_lost: boolean;
}

interface Answers {
  session: { session: string };
  ops: { name: string; workspace: string; ops: OpHeading[]; fault?: string; lacks: string[] };
  op: Op;
  review: { command: string; errors: Record<string, string> };
  call: Call;
  progress: Call;
  _check: Call;
  _job_start: Call;
  _diff: Call & { data?: { files: (FileChange & { diff: string })[]; total: number; git_files: number } };
  _undo: Call;
  activity: { records: Call[]; older?: number };
  running: { calls: Call[] };
  record: Call;
  image: { url: string };
  _allow: Call & { data?: { grants: Grant[]; refused: Lack[] } };
  _sandbox_status: Call & { data?: { bytes: number; processes: SandboxProcess[] } };
  _sandbox_stop: Call;
  _output: Call & { data?: OutputWindow & { next?: string } };
  jobs: { jobs: Call[]; more: boolean };
  job: Call & { data: Call };
  _job_cancel: Call;
  _evidence: Call & { data?: { tree: string; head?: string; gates: Call[] } };
  approval: Approval;
  decide: object;
  withdraw: object;
  reply: Call | null;
}

/** One tab. `select` gets what follows its name in the address. */
interface View {
  element: HTMLElement;
  select?: (item: string) => void;
}
