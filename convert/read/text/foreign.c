#include "convert/read/text/foreign.h"

#include "convert/read/bytes/reader.h"
#include "convert/read/text/text-scan.h"

const char foreign_plain_text[] = "plain text";
const char foreign_chromium_trace[] =
        "a Chromium trace that this tracectl did not write; open it in Perfetto as it is";

static const char pprof_text[] =
        "pprof's older text; convert it with `go tool pprof -proto -output out.pb.gz FILE`";
static const char jfr[] =
        "a Java Flight Recorder file. Fold its samples: `jfr print --json --stack-depth 2048 --events "
        "jdk.ExecutionSample FILE.jfr | jq -r '.recording.events[].values.stackTrace.frames // empty | "
        "map(.method.type.name + \".\" + .method.name) | reverse | join(\";\") + \" 1\"' >stacks.folded`";
static const char cpuprofile[] =
        "V8's .cpuprofile. Fold its samples: `jq -r 'INDEX(.nodes[]; .id) as $node | "
        "INDEX(.nodes[] | {id, child: .children[]?}; .child) as $caller | .samples[] | "
        "[recurse($caller[tostring].id // empty) | $node[tostring].callFrame.functionName | "
        "if . == \"\" then \"(anonymous)\" else . end] | reverse | join(\";\") + \" 1\"' FILE "
        ">stacks.folded`";

static const struct {
        size_t offset;
        const char *magic, *description;
} signatures[] = {
        { 0, "\177ELF", "an ELF file: a program, a library or a core dump" },
        { 0, "MZ\x90", "a Windows program or a .NET assembly" },
        { 0, "MDMP", "a minidump" },
        { 0, "DTiJ", "a jitdump file, which has names but no samples" },
        { 0, "FLR", jfr },
        { 0, "\x17\x08\x44tracing", "a trace-cmd recording" },
        { 0, "\xc1\x1f\xfc\xc1", "one stream of an LTTng trace; give the perfcollect zip that holds it" },
        { 0, "\xfd\x37zXZ", "compressed with xz; unpack it with `xz -d`" },
        { 0, "BZh", "compressed with bzip2; unpack it with `bzip2 -d`" },
        { 0, "\x04\x22\x4d\x18", "compressed with lz4; unpack it with `lz4 -d`" },
        { 0, "7z\xbc\xaf", "a 7-Zip archive; unpack it with `7z x`" },
        { 257, "ustar", "a tar archive; unpack it with `tar -xf`" },
        { 0, "SQLite format 3", "an SQLite database" },
        { 0, "%PDF-", "a PDF document" },
        { 0, "\x89PNG", "a PNG image" },
        { 0, "\xff\xd8\xff", "a JPEG image" },
        { 0, "heap profile: ", pprof_text },
        { 0, "goroutine profile: ", pprof_text },
        { 0, "# tracer: ", "the text of ftrace" },
};

static bool is_binary(Bytes head) {
        size_t controls = 0;
        FOREACH_ARRAY(byte, head.data, head.size)
                controls += *byte < '\t' || (*byte > '\r' && *byte < ' ' && *byte != '\033');
        return controls > head.size / 64;
}

static const char *describe_text(Bytes text) {
        while (text.size > 0 && (text.data[0] <= ' ' || text.data[0] >= 0x80))
                text = scan_from(text, 1);

        if (scan_starts(text, "{") || (scan_starts(text, "[") && scan_contains(text, "\":"))) {
                if (scan_contains(text, "\"traceEvents\"") || scan_contains(text, "\"ph\""))
                        return foreign_chromium_trace;
                if (scan_contains(text, "\"nodes\"") && scan_contains(text, "\"callFrame\""))
                        return cpuprofile;
                return "JSON";
        }
        if (scan_starts(text, "<"))
                return scan_contains(text, "<svg") ? "an SVG image; give the stacks that it was drawn from"
                                                   : "HTML or XML, as a failed download may leave";
        if (scan_contains(text, "# Overhead") || scan_contains(text, "# Children"))
                return "the text of `perf report`; run `perf script` in its place";
        if (scan_contains(text, "Performance counter stats"))
                return "the text of `perf stat`, which has no samples; run `perf record`, then `perf script`";
        if (scan_starts(text, "version https://git-lfs"))
                return "a Git LFS pointer; fetch the file with `git lfs pull`";
        return foreign_plain_text;
}

const char *foreign_describe(Bytes head) {
        head = scan_before(head, READER_HEAD_BYTES);
        FOREACH_ARRAY(signature, signatures, ELEMENTSOF(signatures))
                if (scan_starts(scan_from(head, signature->offset), signature->magic))
                        return signature->description;
        return is_binary(head) ? "binary data of an unknown kind, or " UNMARKED_UTF16 : describe_text(head);
}

int foreign_refuse(const char *description, Error *error) {
        if (description == jfr || description == cpuprofile)
                return error_set(error, -EMEDIUMTYPE, "is %s", description);
        return error_set(
                error, -EMEDIUMTYPE,
                "is not a trace that can be read: it is %s. The inputs are NetTrace and netperf files, "
                "a store's folder, perf.data, `perf script` text, perfcollect zips, pprof, speedscope, "
                "folded stacks "
                "and the stack counts of bpftrace, bcc and DTrace",
                description);
}
