"""The registry of built-in methods and their display names."""

import inspect
import subprocess
import sys

import pytest

import dgetlab as dl
from dgetlab import released
from dgetlab.methods import DISPLAY_NAMES, METHODS
from dgetlab.methods.base import Step, method


def test_registry_equals_exported_methods():
    exports = {name: getattr(dl, name) for name in dl.__all__ if name != "Method"}
    assert {
        name: cls for name, cls in exports.items() if inspect.isclass(cls) and hasattr(cls, "iterate")
    } == METHODS


def test_registry_follows_declared_order_across_modules():
    assert list(METHODS)[:8] == ["DGET", "OnlineDGET", "NEXT", "GNSD", "PSGD", "DGD", "DIGing", "EXTRA"]


def test_display_name_is_not_inherited():
    assert issubclass(dl.DSpiderSFO, dl.OnlineDGET)
    assert DISPLAY_NAMES["OnlineDGET"] == "Online D-GET"
    assert DISPLAY_NAMES["DSpiderSFO"] == "D-SPIDER-SFO"
    assert "PSGD" not in DISPLAY_NAMES


def test_classes_outside_package_are_not_registered():
    builtin_methods = dict(METHODS)

    @method
    class UserMethod(dl.DGET):
        pass

    @method
    class PSGD(dl.PSGD):
        pass

    assert builtin_methods == METHODS
    assert released.DGET not in METHODS.values()
    with pytest.raises(ValueError, match="greater than 0"):
        UserMethod(step=-1)


def test_display_name_outside_package_is_rejected():
    with pytest.raises(TypeError, match="UserMethod is not a built-in method"):

        @method(display_name="User method")
        class UserMethod:
            step: Step


def test_duplicate_builtin_name_is_rejected():
    duplicate = type("PSGD", (dl.PSGD,), {"__module__": "dgetlab.methods.duplicate"})
    with pytest.raises(TypeError, match="both define the method PSGD"):
        method(duplicate)
    assert METHODS["PSGD"] is dl.PSGD


def test_importing_registry_does_not_import_numba():
    script = "import sys, dgetlab.methods; sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
