"""A failure's published reason says what went wrong, and holds no cell, path or key."""

import runpy
from pathlib import Path

import pytest
from helpers import PLUGIN_IMPORTS

from harness.plugins.tracebacks import failure_from


def failure_of(code):
    path = Path("mine.py").resolve()
    path.write_text(f"{PLUGIN_IMPORTS}import pandas as pd\n{code}\n", encoding="utf-8")
    try:
        runpy.run_path(str(path))
    except Exception as error:
        return failure_from(error)
    pytest.fail("It did not fail.")


@pytest.mark.pitfall(114)
def test_the_reason_has_the_step_the_function_and_the_message(project):
    project.plugin(
        "bad",
        """
        class BadModel(Strategy):
            model = LogisticRegression(C=-1234)

        class BadSampler(Strategy):
            sampler, model = SMOTE(sampling_strategy=0.01234), LogisticRegression()
        """,
    )
    project.run("bad-model", "bad-sampler", "--folds", 2, "-j1", code=1)
    model, sampler = (project.rows()[f"bad-{step}"]["error"] for step in ("model", "sampler"))
    assert "in the model, LogisticRegression." in model
    assert "The 'C' parameter of LogisticRegression must be a float in the range" in model
    assert "whole error in the terminal" in model
    assert "in the sampler, SMOTE.fit_resample" in sampler
    assert "The specified ratio required to remove samples" in sampler
    assert "1234" not in model + sampler


@pytest.mark.pitfall(114)
@pytest.mark.parametrize(
    ("code", "shown"),
    [
        ("float('Secret cell')", "could not convert string to float: …"),
        ("undefined_name", "name 'undefined_name' is not defined"),
        ("import absent.lib", "No module named 'absent'"),
        ("LogisticRegression().fit([[np.nan], [1]], [0, 1])", "Input X contains NaN"),
        ("pd.DataFrame({'a': [1]})[['Secret', 'value']]", "KeyError"),
        ("pd.to_datetime(['Secret 7654321'])", "unable to parse"),
        ("pd.read_csv('/home/Secret folder/Secret.csv')", "No such file or directory: …"),
    ],
)
def test_a_librarys_message_keeps_its_words_and_loses_its_values(code, shown):
    failure = failure_of(code)
    assert shown in failure.message
    assert not any(text in failure.message for text in ("Secret", "7654321", "'value'", "home"))


@pytest.mark.pitfall(115)
@pytest.mark.parametrize(
    ("code", "shown"),
    [
        ("open('/Secret/key', buffering=7654321)  # Secret", "open(…, buffering=…)"),
        ("raise ValueError(f'Secret {1} of the file')", "raise ValueError(…"),
        ("x = '''Secret\nSecret''' + 1 / 0", "… + 1 / 0"),
        ("key = Secret-7654321 /Secret/", "SyntaxError at mine.py:9"),
        ("key = 'Secret", "SyntaxError at mine.py:9"),
    ],
)
def test_the_literals_of_a_failing_line_are_masked(code, shown):
    failure = failure_of(code)
    published = failure.message + failure.traceback
    assert shown in failure.message
    assert not any(text in published for text in ("Secret", "7654321", "of the file"))
    assert "Secret" in failure.detail
