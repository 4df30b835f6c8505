"""An Airflow 3 DAG that scores each day's portfolio, and monitors it. docs/deploying.md says how it has been run.

SPARKML_AXNN_SUBMIT is the program that takes a command and its arguments, such as deploy/submit-yarn.sh.
SPARKML_AXNN_ROOT holds model/ and portfolio/DAY/, and gets scores/DAY/ and monitoring/DAY/.
"""

import os
import subprocess
from datetime import UTC, datetime, timedelta

from airflow.sdk import dag, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException

BAD_INPUT, FAILED_CHECK = 2, 3


@task(retries=2, retry_delay=timedelta(minutes=10), execution_timeout=timedelta(hours=4))
def submit(command: str, output: str, *options: str) -> None:
    root, day = os.environ["SPARKML_AXNN_ROOT"], f"{get_current_context()['dag_run'].run_after:%Y-%m-%d}"
    paths = f"{root}/model", "--data", f"{root}/portfolio/{day}", "--out", f"{root}/{output}/{day}"
    done = subprocess.run([os.environ["SPARKML_AXNN_SUBMIT"], command, *paths, "--overwrite", *options])
    if done.returncode in (BAD_INPUT, FAILED_CHECK):  # A retry would end the same way.
        raise AirflowFailException(f"{command} exited with {done.returncode}. Its message is in this log.")
    done.check_returncode()


@dag(schedule="0 2 * * *", start_date=datetime(2027, 1, 1, tzinfo=UTC), catchup=False, max_active_runs=1)
def nightly_scores() -> None:
    # Monitoring runs even where a gate stops the scores, since its page shows what changed.
    submit.override(task_id="score")("score", "scores", "--with-inputs")
    submit.override(task_id="monitor")("monitor", "monitoring")


nightly_scores()
