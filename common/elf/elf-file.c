#include "common/elf/elf-file.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/base/io.h"
#include "common/base/quota.h"

/* A table in a file with holes may be this much larger than what the file takes on disk, which a file system
 * may have compressed. */
#define SPARSE_SLACK_BYTES MIB
#define SPARSE_FACTOR 8
/* Linked files have a dozen segments and a few dozen sections. libelf allocates for each. */
#define MAX_SEGMENTS 256
#define MAX_SECTIONS 8192
#define MAX_SECTION_NAMES_BYTES MIB
#define MAX_NOTE_BYTES (16 * KIB)
/* The tables of a smaller file are not worth reading twice. */
#define MIN_RELEASED_FILE_BYTES (8 * MIB)

static bool lies_in_file(const ElfFile *file, uint64_t offset, uint64_t size) {
        return offset <= file->size_bytes && size <= file->size_bytes - offset;
}

static uint64_t read_limit(int fd, const struct stat *status) {
        uint64_t limit = SPARSE_SLACK_BYTES + SPARSE_FACTOR * (uint64_t) status->st_blocks * S_BLKSIZE;
        if (limit >= (uint64_t) status->st_size)
                return MIN((uint64_t) status->st_size, ELF_MAX_READ_BYTES);

        /* Some file systems count no blocks. */
        off_t hole = lseek(fd, 0, SEEK_HOLE);
        return hole >= 0 && hole < status->st_size ? MIN(limit, ELF_MAX_READ_BYTES) : ELF_MAX_READ_BYTES;
}

/* A count of 0 would send libelf to the first section for a count of up to 2^32. */
static bool is_usable_section_table(ElfFile *file, uint64_t offset, size_t count, size_t entry_bytes) {
        bool usable = offset > 0 && count > 0 && count <= MAX_SECTIONS &&
                      lies_in_file(file, offset, count * entry_bytes);
        file->damaged |= !usable && offset > 0;
        return usable;
}

static int read_vetted_header(ElfFile *file, int fd, RawHeader *header) {
        ssize_t size = pread(fd, header, sizeof *header, 0);
        if (size < 0)
                return negative_errno();
        if (size < SELFMAG || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
                return -ENOEXEC;
        if ((size_t) size < sizeof *header || header->e_ident[EI_DATA] != ELFDATA2LSB)
                return -EBADMSG;

        if (header->e_ident[EI_CLASS] == ELFCLASS32) {
                Elf32_Ehdr *narrow = &header->narrow;
                if (!is_usable_section_table(file, narrow->e_shoff, narrow->e_shnum, sizeof(Elf32_Shdr)))
                        narrow->e_shoff = narrow->e_shnum = narrow->e_shstrndx = 0;
        } else {
                Elf64_Ehdr *wide = &header->wide;
                if (!is_usable_section_table(file, wide->e_shoff, wide->e_shnum, sizeof(Elf64_Shdr)))
                        wide->e_shoff = wide->e_shnum = wide->e_shstrndx = 0;
        }
        return 0;
}

/* The owner can change the header after we have vetted it. So libelf, which reads the header at once and all
 * else on demand, starts on a stand-in that holds the vetted one; then the file takes over its descriptor. */
static int begin(ElfFile *file, int fd) {
        file->fd = memfd_create("elf-header", MFD_CLOEXEC);
        if (file->fd < 0 || ftruncate(file->fd, (off_t) file->size_bytes) < 0)
                return negative_errno();
        int r = write_all(file->fd, &file->vetted_header, sizeof file->vetted_header);
        if (r < 0)
                return r;

        elf_version(EV_CURRENT);
        file->elf = elf_begin(file->fd, ELF_C_READ, NULL);
        if (!file->elf || elf_kind(file->elf) != ELF_K_ELF || !gelf_getehdr(file->elf, &file->header) ||
            file->header.e_phnum > MAX_SEGMENTS)
                return -EBADMSG;
        return dup3(fd, file->fd, O_CLOEXEC) < 0 ? negative_errno() : 0;
}

/* Empties the sections that libelf must not read, in its own copy of their headers. It would unpack a
 * compressed table of strings unasked. */
static int vet_sections(ElfFile *file) {
        for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
                GElf_Shdr header;
                if (!gelf_getshdr(section, &header))
                        return -EBADMSG;
                if (header.sh_type == SHT_NOBITS)
                        continue;

                bool holds_names = elf_ndxscn(section) == file->header.e_shstrndx;
                bool is_table = header.sh_type != SHT_PROGBITS;
                bool broken = !lies_in_file(file, header.sh_offset, header.sh_size) ||
                              (is_table && (header.sh_flags & SHF_COMPRESSED)) ||
                              (holds_names && header.sh_size > MAX_SECTION_NAMES_BYTES);
                if (!broken && header.sh_size <= file->max_read_bytes)
                        continue;

                file->damaged |= broken || is_table;
                header.sh_type = SHT_NOBITS;
                if (!gelf_update_shdr(section, &header))
                        return -EBADMSG;
        }
        return 0;
}

static int read_layout(ElfFile *file) {
        ElfLayout *layout = &file->layout;
        GElf_Phdr segment;

        for (int i = 0; i < file->header.e_phnum && gelf_getphdr(file->elf, i, &segment); i++) {
                if (ARRAY_APPEND(&file->segments, segment) < 0)
                        return -ENOMEM;
                if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) &&
                    layout->code_count < ELF_MAX_CODE_SEGMENTS)
                        layout->code[layout->code_count++] = (ElfSegment){ .file_offset = segment.p_offset,
                                                                           .address = segment.p_vaddr,
                                                                           .size = segment.p_filesz };
        }

        Bytes id = elf_file_find_note(file, ELF_NOTE_GNU, NT_GNU_BUILD_ID);
        for (size_t i = 0; id.size <= ELF_MAX_BUILD_ID_BYTES && i < id.size; i++)
                (void) snprintf(layout->build_id + 2 * i, 3, "%02x", id.data[i]);
        return 0;
}

int elf_file_open(int fd, ElfFile **ret) {
        struct stat status;
        if (fstat(fd, &status) < 0)
                return negative_errno();

        _cleanup_(elf_file_freep) ElfFile *file = malloc(sizeof *file);
        if (!file)
                return -ENOMEM;
        *file = (ElfFile){ .fd = -1, .size_bytes = (uint64_t) status.st_size };

        int r = read_vetted_header(file, fd, &file->vetted_header);
        if (r < 0)
                return r;

        file->max_read_bytes = read_limit(fd, &status);
        r = begin(file, fd);
        if (r < 0)
                return r;
        r = vet_sections(file);
        if (r < 0)
                return r;
        r = read_layout(file);
        if (r < 0)
                return r;
        *ret = TAKE_PTR(file);
        return 0;
}

void elf_file_free(ElfFile *file) {
        if (!file)
                return;
        elf_end(file->elf);
        closep(&file->fd);
        ARRAY_DEINIT(&file->segments);
        ARRAY_DEINIT(&file->chunks);
        free(file);
}

/* libelf frees nothing before its end. */
int elf_file_release_data(ElfFile *file) {
        if (file->size_bytes < MIN_RELEASED_FILE_BYTES)
                return 0;

        _cleanup_close_ int fd = TAKE_FD(file->fd);
        elf_end(TAKE_PTR(file->elf));
        ARRAY_DEINIT(&file->chunks);
        quota_forget_owners();
        return begin(file, fd) ?: vet_sections(file);
}

Elf_Data *elf_file_section_data(Elf_Scn *section) {
        GElf_Shdr header;
        if (!section || !gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS ||
            header.sh_size > ELF_MAX_READ_BYTES || !quota_take_once(section, header.sh_size))
                return NULL;

        Elf_Data *data = elf_getdata(section, NULL);
        return data && data->d_buf ? data : NULL;
}

static Elf_Data *read_chunk(ElfFile *file, uint64_t offset, uint64_t size, Elf_Type type) {
        uint64_t held_bytes = 0;

        ARRAY_FOREACH(chunk, &file->chunks) {
                if (chunk->file_offset == offset && chunk->size == size && chunk->type == type)
                        return chunk->data;
                held_bytes += chunk->size;
        }
        if (size == 0 || size > file->max_read_bytes || held_bytes + size > ELF_MAX_READ_BYTES ||
            !lies_in_file(file, offset, size) || !quota_take(size))
                return NULL;

        ElfChunk chunk = { .file_offset = offset,
                           .size = size,
                           .type = type,
                           .data = elf_getdata_rawchunk(file->elf, (int64_t) offset, size, type) };
        return ARRAY_APPEND(&file->chunks, chunk) < 0 ? NULL : chunk.data;
}

Elf_Data *elf_file_data_at(ElfFile *file, uint64_t address, uint64_t size, Elf_Type type) {
        ARRAY_FOREACH(segment, &file->segments) {
                uint64_t skipped = address - segment->p_vaddr;
                if (segment->p_type == PT_LOAD && skipped < segment->p_filesz)
                        return read_chunk(file, segment->p_offset + skipped,
                                          MIN(size, segment->p_filesz - skipped), type);
        }
        return NULL;
}

Elf_Scn *elf_file_find_section(ElfFile *file, const char *name) {
        const Elf_Data *names = elf_file_section_data(elf_getscn(file->elf, file->header.e_shstrndx));
        size_t size = strlen(name) + 1;
        GElf_Shdr header;

        for (Elf_Scn *section = NULL; names && (section = elf_nextscn(file->elf, section));) {
                Cursor cursor = elf_data_cursor(names, 0);
                cursor_seek(&cursor, gelf_getshdr(section, &header) ? header.sh_name : UINT64_MAX);
                Bytes found = cursor_bytes(&cursor, size);
                if (!cursor.failed && memcmp(found.data, name, size) == 0)
                        return section;
        }
        return NULL;
}

Elf_Scn *elf_file_find_section_of_type(ElfFile *file, uint32_t type) {
        GElf_Shdr header;

        for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
                if (gelf_getshdr(section, &header) && header.sh_type == type)
                        return section;
        return NULL;
}

const GElf_Phdr *elf_file_find_segment(const ElfFile *file, uint32_t type) {
        ARRAY_FOREACH(segment, &file->segments)
                if (segment->p_type == type)
                        return segment;
        return NULL;
}

static Bytes find_note_in(Elf_Data *notes, const char *owner, uint32_t type) {
        size_t offset = 0, owner_offset, content_offset, owner_size = strlen(owner) + 1;
        GElf_Nhdr note;

        while (notes && (offset = gelf_getnote(notes, offset, &note, &owner_offset, &content_offset)) > 0) {
                const uint8_t *bytes = notes->d_buf;
                if (note.n_type == type && note.n_namesz >= owner_size &&
                    memcmp(bytes + owner_offset, owner, owner_size) == 0)
                        return (Bytes){ bytes + content_offset, note.n_descsz };
        }
        return (Bytes){ 0 };
}

Bytes elf_file_find_note(ElfFile *file, const char *owner, uint32_t type) {
        Bytes found = { 0 };
        GElf_Shdr header;

        ARRAY_FOREACH(segment, &file->segments)
                if (found.size == 0 && segment->p_type == PT_NOTE && segment->p_filesz <= MAX_NOTE_BYTES)
                        found = find_note_in(read_chunk(file, segment->p_offset, segment->p_filesz,
                                                        segment->p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR),
                                             owner, type);

        /* Go's linker leaves a note out of the segments, and some tools leave a debug file's segments stale.
         */
        size_t budget = MAX_SEGMENTS;
        for (Elf_Scn *section = NULL; found.size == 0 && (section = elf_nextscn(file->elf, section));)
                if (gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE &&
                    header.sh_size <= MAX_NOTE_BYTES && budget > 0) {
                        budget--;
                        found = find_note_in(elf_file_section_data(section), owner, type);
                }
        return found;
}

const ElfSegment *elf_layout_segment(const ElfLayout *layout, uint64_t file_offset) {
        FOREACH_ARRAY(segment, layout->code, layout->code_count)
                if (file_offset - segment->file_offset < segment->size)
                        return segment;
        return NULL;
}
