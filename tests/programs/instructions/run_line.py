"""run_line.py PTX runs one thread on that line, and prints the register `word` afterwards.

The line may also use the address `at`, the false predicate `never` and the label `end`.
"""

import sys

from driver import Driver

KERNEL = """
.visible .entry form(.param .u64 data) {
    .reg .b64 at; .reg .b32 word; .reg .pred never;
    ld.param.u64 at, [data]; ld.global.u32 word, [at]; setp.ne.u32 never, word, 0;
    LINE;
end:
    st.global.u32 [at], word;
    ret;
}
"""

driver = Driver()
data = driver.upload(bytes(128))
driver.run(KERNEL.replace("LINE", sys.argv[1]), 1, 1, [data])
print(int.from_bytes(driver.download(data, 4), "little"))
