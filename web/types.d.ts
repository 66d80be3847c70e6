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
  changes?: { path: string; change: string }[];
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

interface Pulse {
  ops: string;
  log: string;
  approvals: string[];
}

interface OutputWindow {
  binary: boolean;
  from: number;
  to: number;
  total: number;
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
  _diff: Call;
  _undo: Call;
  activity: { records: Call[]; older?: number };
  record: Call;
  image: { url: string };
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
