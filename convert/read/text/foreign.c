#include "convert/read/text/foreign.h"

#include "convert/read/bytes/reader.h"
#include "convert/read/text/text-scan.h"

#define PPROF_LAST_FIELD 15
#define PPROF_MIN_FIELDS 4

const char foreign_plain_text[] = "plain text";

static const char perf_data[] =
        "perf's binary format. Turn it into text: `perf script -i perf.data | tracectl convert -`";

static const struct {
        size_t offset;
        const char *magic, *description;
} signatures[] = {
        { 0, "PERFILE2", perf_data },
        { 0, "2ELIFREP", perf_data },
        { 0, "PERFFILE", perf_data },
        { 0, "\177ELF", "an ELF file: a program, a library or a core dump" },
        { 0, "MZ\x90", "a Windows program or a .NET assembly" },
        { 0, "MDMP", "a minidump" },
        { 0, "DTiJ", "a jitdump file, which has names but no samples" },
        { 0, "FLR", "a Java Flight Recorder file" },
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
        { 0, "# tracer: ", "the text of ftrace" },
};

/* It has no magic number, but is a run of the fields of one protobuf message. */
static bool is_pprof(Bytes head) {
        Cursor cursor = cursor_make(head.data, head.size, 0);
        bool has_sample_type = false;
        size_t count = 0;

        for (; cursor_remaining(&cursor) > 0; count++) {
                uint8_t tag = cursor_u8(&cursor), field = tag >> 3, wire_type = tag & 7;
                if (field == 0 || field > PPROF_LAST_FIELD || (wire_type != 0 && wire_type != 2))
                        return false;

                uint64_t value = cursor_uleb(&cursor);
                if (wire_type == 2)
                        has_sample_type |= scan_starts(cursor_bytes(&cursor, value), "\x08") && field == 1;
        }
        return has_sample_type && count >= PPROF_MIN_FIELDS;
}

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
                if (scan_contains(text, "speedscope"))
                        return "JSON, a speedscope profile; open it in speedscope as it is";
                if (scan_contains(text, "\"traceEvents\"") || scan_contains(text, "\"ph\""))
                        return "JSON, a Chromium trace; open it in Perfetto as it is";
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
        if (is_pprof(head))
                return "a pprof profile; open it with `go tool pprof` as it is";
        return is_binary(head) ? "binary data of an unknown kind, or " UNMARKED_UTF16 : describe_text(head);
}

int foreign_refuse(const char *description, Error *error) {
        if (description == perf_data)
                return error_set(error, -EMEDIUMTYPE, "is %s", description);
        return error_set(
                error, -EMEDIUMTYPE,
                "is not a trace that can be read: it is %s. The inputs are NetTrace and netperf files, "
                "a store's folder, `perf script` text, perfcollect zips and folded stacks",
                description);
}

static bool is_count(Bytes line) {
        uint64_t count;
        return scan_decimal(scan_trim_start(line), &count);
}

/* All three end a stack with its count, so it takes two lines to tell them. */
static const char *describe_stack_count(Bytes previous, Bytes line, bool in_map) {
        Bytes rest = line, first = scan_take_word(&(Bytes){ previous.data, previous.size });

        if (in_map && is_count(scan_take_last_word(&rest)) && scan_ends(scan_trim_end(rest), "]:"))
                return "bpftrace's maps. Fold it with stackcollapse-bpftrace.pl, of the FlameGraph tools";
        if (!is_count(line) || scan_starts(line, "\t"))
                return NULL;
        if (bytes_equal_text(first, "-") && scan_ends(previous, ")"))
                return "a bcc tool's stacks. Run that tool with -f, which folds them";
        if (scan_contains(first, "`") || scan_starts(first, "0x"))
                return "DTrace's stacks. Fold it with stackcollapse.pl, of the FlameGraph tools";
        return NULL;
}

int foreign_refuse_stack_counts(Bytes preview, Error *error) {
        bool in_map = false;

        for (Bytes line, previous = bytes_of_text(""); text_lines_split(&preview, &line);) {
                in_map |= scan_starts(line, "@") && scan_contains(line, "[");
                const char *description = describe_stack_count(previous, line, in_map);
                if (description)
                        return error_set(error, -EMEDIUMTYPE, "is the text of %s, and give the result",
                                         description);
                previous = line;
        }
        return 0;
}
