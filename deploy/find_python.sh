#!/bin/sh
# Prints the first of the given interpreters, or of the usual ones, that can install the bot.
# If none can, says what is wrong with each.

# Old interpreters must be able to parse this too.
objection='
import platform, sys
if not (3, 11) <= sys.version_info[:2] <= (3, 14):
    print("is Python " + platform.python_version())
elif sys.platform == "darwin" and platform.machine() != "arm64":
    print("is built for Intel Macs, which PyTorch no longer supports")
elif sys.platform == "linux" and platform.libc_ver()[0] != "glibc":
    print("does not use glibc, which PyTorch needs")
elif sys.maxsize < 2**32:
    print("is a 32-bit build")
else:
    try:
        import ensurepip
    except ImportError:
        print("cannot make a virtual environment: install the package python%d.%d-venv" % sys.version_info[:2])
'

[ $# -gt 0 ] || set -- python3 python3.14 python3.13 python3.12 python3.11 python
reasons=""
for python in "$@"; do
    if ! reason=$("$python" -c "$objection" 2>/dev/null); then
        reason="is not installed"
    elif [ -z "$reason" ]; then
        echo "$python"
        exit 0
    fi
    reasons="$reasons
  $python $reason"
done

cat >&2 <<MESSAGE
ReMem Trader needs a 64-bit Python from 3.11 to 3.14, because PyTorch has wheels for no other.$reasons
Install one, or name yours: make PYTHON=/path/to/python3.13
MESSAGE
exit 1
