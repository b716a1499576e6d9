"""Ten things that agents do. Runs one with each SDK, and prints the SDK's name when it has succeeded.

    tasks.py TASK URL TOKEN ANOTHER_OWNERS_TOKEN
"""

import base64
import concurrent.futures
import json
import subprocess
import sys
import time

import httpx

TASK, URL, ALICE, BOB = sys.argv[1:]
SDKS = {
    "Python": [sys.executable, "client.py"],
    "TypeScript 1": ["node", "client.cjs", "1"],
    "TypeScript 2, stateless": ["node", "client.cjs", "2"],
}
# It ends only when the agent uploads the file "go", so no test depends on how long anything takes.
GATED_JOB = """import os, time
print("begun")
while not os.path.exists("go"): time.sleep(0.01)
answer = heavy_atom_mass("CCO")
print("ended")"""


class Agent:
    def __init__(self, sdk, token=ALICE):
        self.sdk = sdk
        self.http = httpx.Client(headers={"Authorization": f"Bearer {token}"}, timeout=60)
        self.process = subprocess.Popen([*SDKS[sdk], URL, token], stdin=-1, stdout=-1, text=True)
        self.tools = self.ask("listTools")["tools"]  # The SDKs then hold results to their schemas.

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()

    def ask(self, method, **params):
        print(json.dumps([method, params]), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def call(self, tool, **arguments):
        self.reply = self.ask("callTool", name=tool, arguments=arguments)
        assert "content" in self.reply, self.reply
        return json.loads(self.reply["content"][0]["text"])

    def is_refused(self, tool, **arguments):
        self.reply = self.ask("callTool", name=tool, arguments=arguments)
        return self.reply.get("isError") is True

    def execute(self, code, session=None):
        where = {"execution_session_id": session} if session else {}
        return self.call("execute_lab_code", code=code, **where)

    def output_of(self, code, session=None):
        result = self.execute(code, session)
        result = self.await_job(result["job_id"]) if "poll_tool" in result else result
        assert result["success"], result
        return result["stdout"]

    def poll(self, is_done, tool, **arguments):
        deadline = time.monotonic() + 120
        while not is_done(result := self.call(tool, **arguments)):
            assert time.monotonic() < deadline, result
            time.sleep(0.05)
        return result

    def await_job(self, job):
        return self.poll(lambda result: result["status"] != "running", "lab_check_job", job_id=job)

    def file_url(self, session, name):
        return f"{URL.removesuffix('/mcp')}/sessions/{session}/files/{name}"

    def upload(self, session, name, content):
        self.http.put(self.file_url(session, name), content=content).raise_for_status()

    def begin_gated_job(self):
        handle = self.execute(GATED_JOB)
        assert handle["poll_tool"] == "lab_check_job" and handle["promoted"], handle
        self.poll(lambda result: result["stdout"] == "begun\n", "lab_check_job", job_id=handle["job_id"])
        return handle["session_id"], handle["job_id"]

    def finish_gated_job(self, session, job):
        self.upload(session, "go", b"")
        result = self.await_job(job)
        assert (result["status"], result["stdout"]) == ("completed", "begun\nended\n"), result
        assert [call["tool_name"] for call in result["tool_calls"]] == ["heavy_atom_mass"]
        assert self.output_of("answer", session) == "40\n"


def find_a_tool(agent):
    assert len(json.dumps(agent.tools, separators=(",", ":"))) < 6000
    best = agent.call("search_lab_tools", query="does it dissolve in water")["tools"][0]
    assert best["name"] == "predict_solubility", best
    assert agent.output_of(f"{best['name']}('CO')") == "0.5\n"


def show_a_wide_frame(agent):
    shown = agent.output_of("import pandas\npandas.DataFrame({f'property_{n}': [n] for n in range(30)})")
    assert all(f"property_{n}" in shown.split() for n in range(30)), shown


def plot(agent):
    result = agent.execute("import matplotlib.pyplot as plt\nplt.plot([1, 4, 9]); plt.show()")
    (image,) = [block for block in agent.reply["content"] if block["type"] == "image"]
    png = base64.b64decode(image["data"])
    assert image["mimeType"] == "image/png" and png.startswith(b"\x89PNG")
    (artifact,) = result["artifacts"]
    assert agent.http.get(artifact["url"]).content == png


def upload_and_fetch(agent):
    session = agent.execute("pass")["session_id"]
    molecules = ["C" * (1 + row % 9) + "O" for row in range(60000)]
    agent.upload(session, "my%20molecules.csv", "\n".join(["smiles", *molecules]))
    code = """import pandas as pd
table = pd.read_csv("my molecules.csv")
table.assign(atoms=table.smiles.str.len() * 10).to_csv(agora_output("größe.csv"), index=False)"""
    result = agent.execute(code, session)
    expected = "smiles,atoms\n" + "".join(f"{smiles},{len(smiles) * 10}\n" for smiles in molecules)
    (artifact,) = result["artifacts"]
    assert len(expected) > 600_000 > 20 * len(json.dumps(agent.reply))
    assert (artifact["name"], artifact["mime_type"]) == ("größe.csv", "text/csv")
    assert artifact["size_bytes"] == len(expected)
    assert agent.http.get(artifact["url"]).text == expected
    (content,) = agent.ask("readResource", uri=artifact["uri"])["contents"]
    assert (content.get("text") or base64.b64decode(content["blob"]).decode()) == expected


def outlast_the_call(agent):
    agent.finish_gated_job(*agent.begin_gated_job())


def map_in_parallel(agent):
    inputs = [{"smiles": "C" * count} for count in range(1, 8)] + [{"smiles": "X"}]
    code = "result = heavy_atom_mass(smiles)"
    batch = agent.call("lab_parallel_execute", code=code, inputs=inputs)["batch_id"]
    ended = agent.poll(lambda result: result["status"] != "running", "lab_check_batch", batch_id=batch)
    jobs = sorted(ended["jobs"], key=lambda job: job["input_index"])
    assert ended["status"] == "partial_failure", ended
    assert [job["result"] for job in jobs[:7]] == [12 * count for count in range(1, 8)]
    assert jobs[7]["status"] == "failed" and "no element X" in json.dumps(jobs[7])
    assert len(agent.call("lab_check_batch", batch_id=batch)["jobs"]) == 8


def apply_to_many_rows(agent):
    for rows in (2000, 20000):
        assert agent.output_of(f"sum(map(heavy_atom_mass, ['CCO'] * {rows}))") == f"{40 * rows}\n"
        assert len(json.dumps(agent.reply)) < 20000
        assert f'"heavy_atom_mass":{rows}' in agent.reply["content"][0]["text"].replace(" ", ""), agent.reply


def disconnect_and_resume(agent):
    with Agent(agent.sdk) as killed:
        session, job = killed.begin_gated_job()
    assert session in [each["session_id"] for each in agent.call("lab_list_sessions")["sessions"]]
    state = agent.call("lab_inspect_session", session_id=session)
    assert (state["status"], state["job_id"]) == ("busy", job), state
    agent.finish_gated_job(session, job)


def stay_apart(agent):
    session, job = agent.begin_gated_job()
    agent.upload(session, "secret", b"mine")
    with Agent(agent.sdk, BOB) as other:
        assert session not in json.dumps(other.call("lab_list_sessions"))
        for tool in ("lab_get_session_info", "lab_inspect_session", "lab_close_session"):
            assert other.is_refused(tool, session_id=session), other.reply
        for tool in ("lab_check_job", "lab_cancel_job"):
            assert other.is_refused(tool, job_id=job), other.reply
        assert other.is_refused("execute_lab_code", code="1", execution_session_id=session), other.reply
        assert other.http.get(other.file_url(session, "secret")).status_code == 404
        agent.finish_gated_job(session, job)
        path = agent.output_of("print(os.path.abspath('secret'), end='')", session)
        seen = other.output_of(f"import os; 'answer' in dir(), os.access({path!r}, os.R_OK)")
        assert seen == "(False, False)\n"


def call_a_tool_that_raises(agent):
    result = agent.execute("kept = heavy_atom_mass('CC')\nheavy_atom_mass('CX')")
    assert agent.reply["isError"] and result["error"] == "ValueError: no element X", result
    assert "heavy_atom_mass('CX')" in result["stderr"] and "chemistry_tools.py" in result["stderr"]
    assert [call["success"] for call in result["tool_calls"]] == [True, False]
    assert agent.output_of("kept", result["session_id"]) == "24\n"


def run_with(sdk):
    with Agent(sdk) as agent:
        globals()[TASK](agent)
    return sdk


with concurrent.futures.ThreadPoolExecutor() as threads:
    for name in threads.map(run_with, SDKS):
        print(name)
