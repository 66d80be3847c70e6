"""The table of states, asked on the command line."""

import pytest
from harness import Workspace
from job_states import ARTIFACT, EXIT_CODES, MANIFEST, REPORT, STATES, State, cancelling_jobs, lost

MODES: list[list[str]] = [["--json"], ["--brief"], []]
QUESTIONS = {
    "status": ["status"],
    "wait": ["wait", "--timeout", "20ms"],
    "result": ["result"],
    "path": ["result", "--path", ARTIFACT],
}


@pytest.mark.parametrize("state", STATES, ids=[state.name for state in STATES])
def test_every_state_has_its_own_answer(ws: Workspace, state: State) -> None:
    ws.manifest(MANIFEST)
    with cancelling_jobs(ws):
        job = state.reach(ws)
        for question, words in QUESTIONS.items():
            outcome = state.expected(question)
            as_json, brief, plain = (ws.run("job", *words, job, *mode) for mode in MODES)
            state.check(question, as_json.json)
            assert {as_json.code, brief.code, plain.code} == {EXIT_CODES[outcome]}, question
            assert (brief.stdout or brief.stderr).startswith(outcome), brief
            assert plain.code == 0 or plain.stderr.startswith(f"opkit: {outcome}: "), plain
            if question == "path":
                assert plain.stdout == (REPORT if outcome == "ok" else "")


def test_a_lost_job_is_recorded_once(ws: Workspace) -> None:
    ws.manifest(MANIFEST)
    job = lost(ws)
    ws.run("job", "list")
    assert [(record["id"], record["outcome"]) for record in ws.records()] == [(job, "lost")]
