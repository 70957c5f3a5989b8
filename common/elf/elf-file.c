#include "common/elf/elf-file.h"

#include <stdio.h>

#define MAX_SECTION_BYTES (256 * MIB)
#define MAX_NOTE_BYTES (64 * KIB)

static void read_build_id(ElfFile *file, const GElf_Phdr *segment) {
        if (segment->p_filesz > MAX_NOTE_BYTES)
                return;

        Elf_Data *data = elf_getdata_rawchunk(file->elf, (int64_t) segment->p_offset, segment->p_filesz,
                                              segment->p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
        GElf_Nhdr note;
        size_t offset = 0, name_offset, id_offset;
        while (data && (offset = gelf_getnote(data, offset, &note, &name_offset, &id_offset)) > 0) {
                const uint8_t *bytes = data->d_buf;
                if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof ELF_NOTE_GNU ||
                    memcmp(bytes + name_offset, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) != 0 ||
                    note.n_descsz > ELF_MAX_BUILD_ID_BYTES)
                        continue;
                for (size_t i = 0; i < note.n_descsz; i++)
                        (void) snprintf(file->layout.build_id + 2 * i, 3, "%02x", bytes[id_offset + i]);
                return;
        }
}

static void read_layout(ElfFile *file) {
        ElfLayout *layout = &file->layout;
        GElf_Phdr segment;

        for (int i = 0; i < file->header.e_phnum && gelf_getphdr(file->elf, i, &segment); i++) {
                if (segment.p_type == PT_NOTE && !layout->build_id[0])
                        read_build_id(file, &segment);
                if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) &&
                    layout->code_count < ELF_MAX_CODE_SEGMENTS)
                        layout->code[layout->code_count++] =
                                (ElfSegment){ segment.p_offset, segment.p_vaddr, segment.p_filesz };
        }
}

int elf_file_open(int fd, ElfFile **ret) {
        _cleanup_(elf_file_freep) ElfFile *file = calloc(1, sizeof *file);
        if (!file)
                return -ENOMEM;

        elf_version(EV_CURRENT);
        file->elf = elf_begin(fd, ELF_C_READ, NULL);
        if (!file->elf || elf_kind(file->elf) != ELF_K_ELF || !gelf_getehdr(file->elf, &file->header))
                return -ENOEXEC;

        read_layout(file);
        *ret = TAKE_PTR(file);
        return 0;
}

void elf_file_free(ElfFile *file) {
        if (file)
                elf_end(file->elf);
        free(file);
}

Elf_Data *elf_file_section_data(Elf_Scn *section) {
        GElf_Shdr header;
        if (!section || !gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS ||
            header.sh_size > MAX_SECTION_BYTES)
                return NULL;

        Elf_Data *data = elf_getdata(section, NULL);
        return data && data->d_buf ? data : NULL;
}

const ElfSegment *elf_layout_segment(const ElfLayout *layout, uint64_t file_offset) {
        FOREACH_ARRAY(segment, layout->code, layout->code_count)
                if (file_offset - segment->file_offset < segment->size)
                        return segment;
        return NULL;
}
