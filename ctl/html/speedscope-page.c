#include "ctl/html/speedscope-page.h"

#include <sys/mman.h>
#include <zlib.h>

#include "common/base/io.h"
#include "common/base/text.h"
#include "common/base/time-format.h"
#include "convert/write/picture/markup.h"
#include "ctl/cli/verb.h"
#include "ctl/html/speedscope-files.h"

/* For the warnings and the end of the page. */
#define SPARE_BYTES (32 * KIB)
#define MIN_PROFILE_BYTES (16 * KIB)

/* Nothing loads from anywhere. speedscope makes its styles as it runs, and demangles in WebAssembly. */
#define POLICY                                                                                               \
        "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; font-src " \
        "data:; img-src data:"

#define NOTES_STYLE                                                                                       \
        "#notes{position:fixed;right:8px;bottom:8px;z-index:9;max-width:min(100ch,90vw);max-height:60vh;" \
        "overflow:auto;border-radius:4px;background:#fff;color:#14171f;box-shadow:0 1px 6px #0005;"       \
        "font:11px/16px 'Source Code Pro',monospace}#notes details{padding:2px 8px}#notes "               \
        "summary{cursor:pointer}"                                                                         \
        "#notes pre{white-space:pre-wrap}#warnings{color:#b42318}"

extern const char speedscope_page_js[];

static void append_base64(Buffer *out, const Buffer *content) {
        static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

        for (size_t at = 0; at < content->size; at += 3) {
                size_t count = MIN(content->size - at, 3);
                uint32_t bits = 0;
                for (size_t i = 0; i < count; i++)
                        bits |= (uint32_t) content->data[at + i] << (16 - 8 * i);
                for (size_t i = 0; i < 4; i++)
                        buffer_append_u8(out, i <= count ? (uint8_t) digits[bits >> (18 - 6 * i) & 63] : '=');
        }
}

/* Its one URL is the font's. */
static void append_style(Buffer *out, const SpeedscopeFiles *files) {
        const char *style = (const char *) files->style.data, *url = strstr(style, "url(");

        if (url) {
                buffer_append(out, style, (size_t) (url - style));
                buffer_append_text(out, "url(data:font/woff2;base64,");
                append_base64(out, &files->font);
        }
        buffer_append_text(out, url ? strchrnul(url, ')') : style);
}

static void append_lines(Buffer *out, const char *text) {
        while (*text) {
                size_t size = strcspn(text, "\r\n");
                markup_append(out, (Bytes){ (const uint8_t *) text, size });
                buffer_append_u8(out, '\n');
                text = strchrnul(text, '\n');
                text += *text != 0;
        }
}

/* speedscope takes the place of the body's last element, which is then its own script. */
static void append_viewer(Buffer *out, const SpeedscopeFiles *files) {
        buffer_append_text(out, "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
                                "<meta http-equiv=\"Content-Security-Policy\" content=\"" POLICY "\">\n"
                                "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                                "<title>speedscope</title><link rel=\"icon\" href=\"data:,\">\n<style>");
        append_style(out, files);
        buffer_printf(out,
                      NOTES_STYLE "</style>\n<script>%s</script></head>\n<body>\n"
                                  "<noscript>This profile is shown by a script. Save the file, and open it "
                                  "in a browser.</noscript>\n"
                                  "<script>%s</script>\n<aside id=\"notes\"><details "
                                  "id=\"licences\"><summary>Licences</summary><pre>",
                      speedscope_page_js, (const char *) files->script.data);
        append_lines(out, (const char *) files->licences.data);
        buffer_append_text(out, "</pre></details>\n");
}

static bool replace_text(cJSON *object, const char *key, const char *text) {
        cJSON_DeleteItemFromObjectCaseSensitive(object, key);
        return json_add_text(object, key, text);
}

/* The profile must fit even if it does not compress at all. The job explains a size that is none. */
static int share_size(SpeedscopePage *page, cJSON *parameters, Error *error) {
        const char *text = json_member_text(parameters, "maxSize");
        uint64_t max_bytes, own_bytes = page->output.pending.size + SPARE_BYTES;
        ShortText share;

        if (!text || parse_size(text, &max_bytes) < 0)
                return 0;
        if (max_bytes < own_bytes + MIN_PROFILE_BYTES)
                return error_set(error, ERROR_USAGE,
                                 "--max-size: html needs %" PRIu64
                                 "K, most of it for speedscope. Raise the size, or use --format svg.",
                                 (own_bytes + MIN_PROFILE_BYTES) / KIB + 1);
        page->output.max_bytes = max_bytes;
        (void) snprintf(share.text, sizeof share.text, "%" PRIu64, (max_bytes - own_bytes) / 100 * 74);
        return replace_text(parameters, "maxSize", share.text) ? 0 : -ENOMEM;
}

int speedscope_page_init(SpeedscopePage *page, cJSON *parameters, Error *error) {
        _cleanup_(speedscope_files_deinit) SpeedscopeFiles files = { 0 };
        int r = speedscope_files_read(&files, error);
        if (r < 0)
                return r;

        page->profile_fd = memfd_create("profile", MFD_CLOEXEC);
        if (page->profile_fd < 0)
                return negative_errno();
        append_viewer(&page->output.pending, &files);
        return replace_text(parameters, "format", "speedscope") ? share_size(page, parameters, error)
                                                                : -ENOMEM;
}

void speedscope_page_deinit(SpeedscopePage *page) {
        buffer_deinit(&page->output.pending);
        closep(&page->profile_fd);
}

static void append_warnings(Buffer *out, const cJSON *warnings) {
        const cJSON *warning;

        if (cJSON_GetArraySize(warnings) == 0)
                return;
        buffer_append_text(out, "<details id=\"warnings\" open><summary>Warnings</summary>");
        cJSON_ArrayForEach(warning, warnings) {
                buffer_append_text(out, "<p>");
                markup_append(out, bytes_of_text(cJSON_GetStringValue(warning) ?: ""));
                buffer_append_text(out, "</p>\n");
        }
        buffer_append_text(out, "</details>");
}

/* speedscope inflates what it opens. */
static int append_profile(Buffer *out, int fd) {
        _cleanup_(buffer_deinit) Buffer plain = { 0 }, packed = { 0 };
        int r = lseek(fd, 0, SEEK_SET) < 0 ? negative_errno() : read_all(fd, SIZE_MAX / 2, &plain);
        if (r < 0)
                return r;

        uLongf size = compressBound(plain.size);
        if (!buffer_reserve(&packed, size) || compress(packed.data, &size, plain.data, plain.size) != Z_OK)
                return -ENOMEM;
        packed.size = size;
        append_base64(out, &packed);
        return 0;
}

int speedscope_page_write(SpeedscopePage *page, int fd, cJSON *result, Error *error) {
        Output *output = &page->output;

        append_warnings(&output->pending, json_member(result, "warnings"));
        buffer_append_text(&output->pending, "</aside>\n<script id=\"profile\" type=\"application/zlib\">");
        int r = append_profile(&output->pending, page->profile_fd);
        if (r < 0)
                return r;
        buffer_append_text(&output->pending, "</script>\n</body></html>\n");

        output->fd = fd;
        r = output_flush(output, error);
        if (r < 0)
                return r;
        cJSON_DeleteItemFromObjectCaseSensitive(result, "bytes");
        return replace_text(result, "format", "html") &&
                               json_add_integer(result, "bytes", (int64_t) output->written_bytes)
                       ? 0
                       : -ENOMEM;
}
