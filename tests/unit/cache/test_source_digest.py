"""The digest of a name in a user's file changes with all code that can affect it, and with no other."""

import pytest

from dgetlab.cache.source_digest import CodeDigest

IMPORTS = "import dgetlab as dl, numpy as np, helper\nfrom dataclasses import dataclass\n"
METRIC = "def metric(state):\n    return compute(state)\n"


@pytest.fixture
def count_digests(tmp_path):
    """A function that counts the digests of `name` in `template` with VALUE replaced by 1 and by 2."""

    def count(template, name="metric"):
        digests = set()
        for value in "12":
            (tmp_path / "user.py").write_text(f"{IMPORTS}{METRIC}{template.replace('VALUE', value)}\n")
            digests.add(CodeDigest.compute(str(tmp_path / "user.py"), name).digest)
        assert None not in digests
        return len(digests)

    return count


@pytest.mark.parametrize(
    "template",
    [
        "# VALUE",
        "def compute(state):\n    'VALUE'\n    return 0",
        "@dataclass(frozen=True)\nclass Mine:\n    step: float = VALUE\n    needs = dl.Needs()",
        "class Base: pass\nclass Mine(Base, dl.PSGD):\n    def iterate(self): return VALUE",
        "BETA = (-VALUE / 3, {'a': np.pi})",
        "def other(x=VALUE): return globals()",
        "import math as mVALUE",
        "if __name__ == '__main__':\n    print(VALUE)",
    ],
)
def test_unreachable_inert_edit_keeps_digest(count_digests, template):
    assert count_digests(template) == 1


@pytest.mark.parametrize(
    "template",
    [
        "def compute(state): return SCALE\nSCALE = VALUE",
        "class Mine:\n    step = VALUE\ndef compute(state): return Mine.step",
        "class Base:\n    step = VALUE\nclass compute(Base): pass",
        "def set_up(): helper.SCALE = VALUE\nset_up()",
        "helper.SCALE = VALUE",
        "unused = np.random.seed(VALUE)",
        "def other(x=helper.configure(VALUE)): pass",
        "class Mine:\n    x = helper.configure(VALUE)",
        "@helper.register\ndef other(): return VALUE",
        "class Mine(helper.Base):\n    def run(self): return VALUE",
        "class Mine(metaclass=helper.Meta):\n    step = VALUE",
        "class Base:\n    def __init_subclass__(cls): helper.add(cls)\nclass Mine(Base):\n    step = VALUE",
        "dataclass = helper.register\n@dataclass\nclass Mine:\n    step = VALUE",
        "from helper import *\n@dataclass\nclass Mine:\n    step = VALUE",
        "import helperVALUE",
        "def other1(): return VALUE\ndef compute(state): return globals()['other' + '1']()",
        "def other1(): return VALUE\ndef compute(state): return eval('other' + '1()')",
        "class B: pass\nclass Mine(B):\n    step = VALUE\ndef compute(state): return B.__subclasses__()",
        "def compute(state):\n    'VALUE'\n    return int(compute.__doc__)",
        "if __name__ == '__main__':\n    pass\nelse:\n    helper.SCALE = VALUE",
    ],
)
def test_edit_that_may_affect_the_name_changes_digest(count_digests, template):
    assert count_digests(template) == 2


def test_digest_of_whole_file_covers_every_name(count_digests):
    assert count_digests("UNUSED = VALUE", name="") == 2
    assert count_digests("# VALUE", name="") == 1


def test_missing_or_invalid_file_has_no_digest(tmp_path):
    path = tmp_path / "user.py"
    assert CodeDigest.compute(str(path)).digest is None
    path.write_text("def (")
    assert CodeDigest.compute(str(path)).digest is None
