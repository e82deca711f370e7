#include "check/access/subscript.h"

#include "check/words.h"

void subscript_report(const BadSubscript *bad, u64 count) {
    const InnerArray *array = bad->array;
    u64 key = hash_place(hash_mix(FINDING_OUT_OF_BOUNDS, array->count), bad->place);
    if (finding_repeat(key, count)) return;
    Phrase what = array->member ? phrase("the member %s", array->member) : phrase("a row");
    Finding *finding =
        finding_new(FINDING_OUT_OF_BOUNDS, SEVERITY_WARNING,
                    MARK_SYMBOL " uses index %" PRId64 " of %s, which has %s", bad->launch->kernel,
                    bad->index, what.text, words_count(array->count, "element").text);
    finding_at_device(finding, "access", bad->place, "%s reaches what lies %s it",
                      words_thread(bad->launch, bad->block, bad->thread).text,
                      bad->index < 0 ? "before" : "after");
    finding_witness(finding, &bad->witness, bad->thread % 32);
    finding_at_launch(finding, bad->launch);
    finding_help(finding, "keep this index from 0 to %" PRIu64 "%s", array->count - 1,
                 array->member ? ", or make the array longer"
                               : ", and check that the row and the column are not swapped");
    finding_send(finding, key, count);
}
