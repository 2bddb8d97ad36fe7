"""Stub the three Windows functions that Wine 8 lacks. Copied into each Windows Python."""

import ctypes
import os
import sys

_get_dll_function = ctypes.CDLL.__getitem__


def _get_function_or_stub(library, name):
    if name == "CM_MapCrToWin32Err":  # pyserial binds it on import
        return ctypes.CFUNCTYPE(ctypes.c_ulong)(lambda: 0)
    return _get_dll_function(library, name)


ctypes.CDLL.__getitem__ = _get_function_or_stub
os.getppid = lambda: 0
sys.modules["_wmi"] = None
