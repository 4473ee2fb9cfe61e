"""Prints the package, the protocol and the operation of each request serializer in a Go program, one to a line.

The AWS SDK for Go has one serializer for each operation, and Go keeps the name of every function in the binary.
"""

import mmap
import re
import sys

MARK = b"_serializeOp"
BEFORE = re.compile(rb"/service/(\w+)\.\(\*(\w+)$")
AFTER = re.compile(rb"(\w+)\)\.HandleSerialize\0")

with open(sys.argv[1], "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as binary:
    # A search for the plain text is many times faster than one for a whole pattern.
    at = binary.find(MARK)
    while at >= 0:
        end = at + len(MARK)
        after = AFTER.match(binary[end : end + 200])
        before = after and BEFORE.search(binary[at - 100 : at])
        if before:
            print(before[1].decode(), before[2].decode(), after[1].decode())
        at = binary.find(MARK, end)
