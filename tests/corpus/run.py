"""Checks each program in right/ and wrong/ with `semel check --thorough`, and prints the score.

A program's first comment says what it does. `flags:` gives it more options, in which $PROGRAM is
the command that runs it. In a wrong program, `fails:` names a scenario and the finding that must
fail it. A wrong program that fails for another reason alone is not counted as caught. Where the
check cannot tell, `doubts:` names the scenario and the finding that must make it inconclusive.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

HERE = Path(__file__).resolve().parent
TARGET = HERE.parents[1] / "target"
BUILT = TARGET / "corpus"
PACKAGES = TARGET / "corpus-python"

# With more, two cores starve a Node program for so long that the check leaves its run open.
JOBS = 5

# One right and one wrong program in each language, and the servers and workers.
QUICK = """urllib3_retry_in_a_loop pays_under_the_authorization_id axios_retry_order_key
    fetch_timer_cleared_early curl_key_in_a_link curl_without_fail three_threads_one_key
    new_key_after_a_429 spool_worker server_keys_in_memory server_passes_the_failure_on
    celery_retry_count_in_its_key""".split()  # noqa: SIM905


def install():
    """Gives the semel binary."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--target", PACKAGES]
    subprocess.check_call([*pip, "-r", HERE / "requirements.txt"])
    subprocess.check_call(["npm", "ci", "--silent", "--no-audit", "--no-fund"], cwd=HERE)
    subprocess.check_call(["cargo", "build", "-q", "--locked", "--target-dir", BUILT], cwd=HERE)
    if "SEMEL_BIN" not in os.environ:
        subprocess.check_call(["cargo", "build", "-q", "--locked"], cwd=TARGET.parent)
    return os.environ.get("SEMEL_BIN", TARGET / "debug/semel")


def header(program, name):
    found = re.search(rf"^(?:#|//) {name}: (.*)", program.read_text(), re.M)
    return found[1] if found else ""


def judge(semel, program):
    """Gives what became of the program, and the findings to show if that is not its label."""
    runners = {".py": [sys.executable], ".mjs": ["node"], ".sh": ["sh"]}
    is_built = program.suffix == ".rs"
    words = [BUILT / "debug" / program.stem] if is_built else [*runners[program.suffix], program]
    command = shlex.join(map(str, words))
    flags = [flag.replace("$PROGRAM", command) for flag in shlex.split(header(program, "flags"))]
    ran = subprocess.run(
        [semel, "check", "--thorough", "--json", f"--jobs={JOBS}", *flags, "--", *words],
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(HERE), str(PACKAGES)])},
        capture_output=True,
        text=True,
    )
    if not ran.stdout:
        return "inconclusive", ran.stderr
    report = json.loads(ran.stdout)
    grave = {
        f"{run['scenario']} {finding['code']}": finding["message"] + "\n" + run.get("output", "")
        for run in report["runs"]
        for finding in run["findings"]
        if finding["severity"] != "warning"
    }
    match program.parent.name, report["verdict"]:
        case _, "inconclusive" if header(program, "doubts") in grave:
            return "doubted", ""
        case "right", "pass" if not header(program, "doubts"):
            return "passed", ""
        case "wrong", "fail" if header(program, "fails") in grave:
            return "caught", ""
        case _, "pass":
            result = "false pass"
        case "right", "fail":
            result = "false fail"
        case "wrong", "fail":
            result = "failed for another reason"
        case _:
            result = "inconclusive"
    return result, "".join(f"\n  {where}: {message}" for where, message in grave.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="only these programs")
    parser.add_argument("--quick", action="store_true", help="only the part that CI runs")
    parser.add_argument("--repeat", type=int, default=1, metavar="N")
    parser.add_argument("--load", action="store_true", help="keep every processor busy meanwhile")
    options = parser.parse_args()
    names = QUICK if options.quick else options.names
    programs = sorted([*HERE.glob("right/*.*"), *HERE.glob("wrong/*.*")])
    if unknown := set(names) - {program.stem for program in programs}:
        parser.error(f"there is no program called {', '.join(unknown)}")
    programs = [program for program in programs if not names or program.stem in names]
    programs *= options.repeat
    semel = install()

    score = Counter()
    with ExitStack() as stack, ThreadPoolExecutor(2) as pool:
        for _ in range(os.cpu_count() if options.load else 0):
            burner = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"]))
            stack.callback(burner.kill)
        results = pool.map(lambda program: judge(semel, program), programs)
        for program, (result, details) in zip(programs, results, strict=True):
            score[result] += 1
            print(f"{program.relative_to(HERE)}: {result}{details}", flush=True)
    print(", ".join(f"{result}: {count}" for result, count in score.items()))
    sys.exit(0 if set(score) <= {"passed", "caught", "doubted"} else 1)


if __name__ == "__main__":
    main()
