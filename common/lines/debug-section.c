#include "common/lines/debug-section.h"

#include <endian.h>
#include <stdio.h>
#include <sys/mman.h>
#include <zlib.h>
#include <zstd.h>

#define COMPRESSED_WITH_ZSTD 2
#define BLOCK_BYTES (64 * KIB)
/* So that a unit can be read after a look at its length. */
#define LOOK_BACK_BYTES 16
/* A section that is not read in order and has no room is unpacked from its start again, this many times. */
#define MAX_PASSES 16
/* zlib's own limit. DWARF shrinks by less than 10. */
#define MAX_RATIO 1032
#define MAX_ZSTD_WINDOW_LOG 25

struct Unpacker {
        int fd;
        uint64_t start, end, position; /* in the file */
        z_stream zlib;
        ZSTD_DCtx *zstd;
        ZSTD_inBuffer input;
        uint64_t window_offset, total_bytes;
        size_t window_bytes;
        uint8_t packed[BLOCK_BYTES], window[BLOCK_BYTES];
};

static void unpacker_free(Unpacker *unpacker) {
        if (!unpacker)
                return;
        (void) inflateEnd(&unpacker->zlib);
        ZSTD_freeDCtx(unpacker->zstd);
        free(unpacker);
}

static void start_over(Unpacker *unpacker) {
        unpacker->position = unpacker->start;
        unpacker->input = (ZSTD_inBuffer){ .src = unpacker->packed };
        unpacker->window_offset = unpacker->window_bytes = 0;
        if (unpacker->zstd)
                (void) ZSTD_DCtx_reset(unpacker->zstd, ZSTD_reset_session_only);
        else
                (void) inflateReset(&unpacker->zlib);
}

static bool unpack(Unpacker *unpacker, ZSTD_outBuffer *output) {
        ZSTD_inBuffer *input = &unpacker->input;
        if (unpacker->zstd)
                return !ZSTD_isError(ZSTD_decompressStream(unpacker->zstd, output, input));

        z_stream *zlib = &unpacker->zlib;
        zlib->next_in = unpacker->packed + input->pos;
        zlib->avail_in = (uInt) (input->size - input->pos);
        zlib->next_out = unpacker->window + output->pos;
        zlib->avail_out = (uInt) (output->size - output->pos);
        int r = inflate(zlib, Z_NO_FLUSH);
        input->pos = input->size - zlib->avail_in;
        output->pos = output->size - zlib->avail_out;
        return r == Z_OK || r == Z_STREAM_END;
}

static int advance_window(Unpacker *unpacker) {
        ZSTD_inBuffer *input = &unpacker->input;
        size_t kept = MIN(unpacker->window_bytes, (size_t) LOOK_BACK_BYTES);
        ZSTD_outBuffer output = { .dst = unpacker->window, .size = BLOCK_BYTES, .pos = kept };

        memmove(unpacker->window, unpacker->window + unpacker->window_bytes - kept, kept);
        unpacker->window_offset += unpacker->window_bytes - kept;
        unpacker->window_bytes = kept;
        while (output.pos == kept) {
                if (input->pos == input->size) {
                        ssize_t size = pread(unpacker->fd, unpacker->packed,
                                             MIN(unpacker->end - unpacker->position, BLOCK_BYTES),
                                             (off_t) unpacker->position);
                        *input = (ZSTD_inBuffer){ .src = unpacker->packed, .size = (size_t) MAX(size, 0) };
                        unpacker->position += input->size;
                }
                size_t before = input->pos;
                if (!unpack(unpacker, &output) || (input->pos == before && output.pos == kept))
                        return -EBADMSG;
        }
        unpacker->window_bytes = output.pos;
        unpacker->total_bytes += output.pos - kept;
        return 0;
}

static int unpacker_read(Unpacker *unpacker, uint64_t offset, uint8_t *destination, size_t size) {
        if (offset < unpacker->window_offset)
                start_over(unpacker);

        while (size > 0) {
                uint64_t skipped = offset - unpacker->window_offset;
                if (skipped >= unpacker->window_bytes) {
                        if (advance_window(unpacker) < 0)
                                return -EBADMSG;
                        continue;
                }
                size_t taken = MIN(size, unpacker->window_bytes - skipped);
                destination = mempcpy(destination, unpacker->window + skipped, taken);
                offset += taken;
                size -= taken;
        }
        return 0;
}

static int init_packed(DebugSection *section, const ElfFile *file, const GElf_Shdr *header) {
        uint8_t bytes[sizeof(Elf64_Chdr)];
        ssize_t size = pread(file->fd, bytes, MIN(sizeof bytes, header->sh_size), (off_t) header->sh_offset);
        Cursor cursor = cursor_make(bytes, (size_t) MAX(size, 0), header->sh_offset);
        uint32_t type = ELFCOMPRESS_ZLIB;
        uint64_t unpacked_bytes;

        if (header->sh_flags & SHF_COMPRESSED) {
                size_t word = file->header.e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8;
                type = (uint32_t) dwarf_cursor_word(&cursor, word);
                unpacked_bytes = dwarf_cursor_word(&cursor, word);
                cursor_skip(&cursor, word); /* the alignment */
        } else if (bytes_equal_text(cursor_bytes(&cursor, 4), "ZLIB"))
                unpacked_bytes = be64toh(cursor_u64(&cursor));
        else
                return 0;
        if (cursor.failed || (type != ELFCOMPRESS_ZLIB && type != COMPRESSED_WITH_ZSTD) ||
            unpacked_bytes / MAX_RATIO > header->sh_size)
                return 0;

        Unpacker *unpacker = section->unpacker = calloc(1, sizeof *unpacker);
        if (!unpacker)
                return -ENOMEM;
        unpacker->fd = file->fd;
        unpacker->start = cursor_offset(&cursor);
        unpacker->end = header->sh_offset + header->sh_size;
        if (type == COMPRESSED_WITH_ZSTD) {
                unpacker->zstd = ZSTD_createDCtx();
                if (!unpacker->zstd)
                        return -ENOMEM;
                (void) ZSTD_DCtx_setParameter(unpacker->zstd, ZSTD_d_windowLogMax, MAX_ZSTD_WINDOW_LOG);
        } else if (inflateInit(&unpacker->zlib) != Z_OK)
                return -ENOMEM;
        start_over(unpacker);
        section->size = unpacked_bytes;
        return 0;
}

static int init_plain(DebugSection *section, const ElfFile *file, const GElf_Shdr *header) {
        uint64_t slack = header->sh_offset % (uint64_t) sysconf(_SC_PAGESIZE);
        void *mapping = mmap(NULL, slack + header->sh_size, PROT_READ, MAP_PRIVATE, file->fd,
                             (off_t) (header->sh_offset - slack));
        if (mapping == MAP_FAILED)
                return negative_errno();

        section->mapping = mapping;
        section->mapped_bytes = slack + header->sh_size;
        section->data = (const uint8_t *) mapping + slack;
        section->size = header->sh_size;
        return 0;
}

/* A .dwo may have a section of one name for each type, before that of its code. */
static bool find_last(ElfFile *file, const char *prefix, const char *name, GElf_Shdr *ret) {
        char full_name[32];
        (void) snprintf(full_name, sizeof full_name, "%s%s", prefix, name);

        Elf_Scn *section = elf_file_find_section(file, full_name);
        if (!section || !gelf_getshdr(section, ret))
                return false;
        for (GElf_Shdr later; (section = elf_nextscn(file->elf, section));)
                if (gelf_getshdr(section, &later) && later.sh_name == ret->sh_name)
                        *ret = later;
        return true;
}

int debug_section_init(DebugSection *section, ElfFile *file, const char *name, uint64_t *room_bytes) {
        GElf_Shdr header;

        *section = (DebugSection){ 0 };
        section->room_bytes = room_bytes;
        bool is_plain = find_last(file, ".", name, &header);
        if (!is_plain && !find_last(file, ".z", name, &header))
                return 0;

        /* The ElfFile calls a section empty if it is too large to be read at once. */
        if ((header.sh_type == SHT_NOBITS && header.sh_size <= file->max_read_bytes) || header.sh_size == 0 ||
            header.sh_offset > file->size_bytes || header.sh_size > file->size_bytes - header.sh_offset)
                return 0;
        return is_plain && !(header.sh_flags & SHF_COMPRESSED) ? init_plain(section, file, &header)
                                                               : init_packed(section, file, &header);
}

void debug_section_deinit(DebugSection *section) {
        if (section->mapping)
                (void) munmap(section->mapping, section->mapped_bytes);
        else if (section->data) {
                free((void *) section->data);
                *section->room_bytes += section->size;
        }
        unpacker_free(section->unpacker);
        *section = (DebugSection){ 0 };
}

int debug_section_load(DebugSection *section) {
        if (section->data || section->size == 0)
                return 0;
        if (section->size > *section->room_bytes)
                return -EFBIG;

        _cleanup_free_ uint8_t *data = malloc(section->size);
        if (!data)
                return -ENOMEM;
        int r = unpacker_read(section->unpacker, 0, data, section->size);
        if (r < 0) {
                section->size = 0;
                return r;
        }
        unpacker_free(TAKE_PTR(section->unpacker));
        *section->room_bytes -= section->size;
        section->data = TAKE_PTR(data);
        return 0;
}

static int read_at(DebugSection *section, uint64_t offset, uint8_t *destination, size_t size) {
        if (!section->data && offset < section->unpacker->window_offset) {
                int r = debug_section_load(section);
                if (r < 0 && (r != -EFBIG || section->unpacker->total_bytes / MAX_PASSES > section->size))
                        return r;
        }
        if (section->data) {
                memcpy(destination, section->data + offset, size);
                return 0;
        }

        int r = unpacker_read(section->unpacker, offset, destination, size);
        if (r < 0)
                section->size = section->unpacker->window_offset;
        return r;
}

int debug_section_unit_end(DebugSection *section, uint64_t offset, uint64_t *ret_end) {
        uint8_t bytes[sizeof(uint32_t) + sizeof(uint64_t)];
        if (offset >= section->size || section->size - offset < sizeof bytes)
                return -EBADMSG;
        int r = read_at(section, offset, bytes, sizeof bytes);
        if (r < 0)
                return r;

        Cursor cursor = cursor_make(bytes, sizeof bytes, offset);
        uint64_t length = cursor_u32(&cursor);
        if (length == UINT32_MAX)
                length = cursor_u64(&cursor);
        if (length == 0 || length > section->size - cursor_offset(&cursor))
                return -EBADMSG;
        *ret_end = cursor_offset(&cursor) + length;
        return 0;
}

int debug_section_unit(DebugSection *section, uint64_t offset, Buffer *copy, Bytes *ret) {
        uint64_t end;
        int r = debug_section_unit_end(section, offset, &end);
        if (r < 0)
                return r;

        size_t size = end - offset;
        if (section->data) {
                *ret = (Bytes){ section->data + offset, size };
                return 0;
        }
        if (size > *section->room_bytes)
                return -EFBIG;

        buffer_clear(copy);
        uint8_t *data = buffer_reserve(copy, size);
        r = data ? read_at(section, offset, data, size) : -ENOMEM;
        if (r < 0)
                return r;
        copy->size = size;
        *ret = (Bytes){ data, size };
        return 0;
}

void debug_section_forget_pages(const DebugSection *section) {
        if (section->mapping)
                (void) madvise(section->mapping, section->mapped_bytes, MADV_DONTNEED);
}
