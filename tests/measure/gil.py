import ctypes
import sys

if sys.platform == "win32":

    def sleep_with_the_gil(microseconds):
        ctypes.PyDLL("kernel32").Sleep(microseconds // 1000)

else:
    sleep_with_the_gil = ctypes.PyDLL(None).usleep
