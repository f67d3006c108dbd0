//! Writes the program's file for the debugger: symbols and debug information, and no code or data.

use object::write::elf::{FileHeader, ProgramHeader, SectionHeader, Sym, Writer};
use object::{Endianness, elf};
use rmpi_loader::CodeMap;

use super::layout::Layout;

pub fn write(
    map: &CodeMap,
    layout: Layout,
    debug_sections: &[(&'static str, Vec<u8>)],
) -> object::write::Result<Vec<u8>> {
    let mut file = Vec::new();
    let mut writer = Writer::new(Endianness::Little, true, &mut file);
    let loaded = [
        (".bss", 0, layout.code.min(1 << 32), elf::SHF_WRITE, elf::PF_W),
        (".text", layout.code, map.code_size().into(), elf::SHF_EXECINSTR, elf::PF_X),
    ];

    // The writer needs the place of everything before it writes, in the same order.
    writer.reserve_file_header();
    writer.reserve_program_headers(loaded.len() as u32);
    let mut headers = Vec::new();
    let [_, text] = loaded.map(|(name, address, size, flag, _)| {
        let name = writer.add_section_name(name.as_bytes());
        headers.push(SectionHeader {
            name: Some(name),
            sh_flags: (elf::SHF_ALLOC | flag).into(),
            sh_addr: address,
            ..section(elf::SHT_NOBITS, 0, size)
        });
        writer.reserve_section_index()
    });
    for (name, contents) in debug_sections {
        let name = Some(writer.add_section_name(name.as_bytes()));
        let (offset, size) = (writer.reserve(contents.len(), 1) as u64, contents.len() as u64);
        headers.push(SectionHeader { name, ..section(elf::SHT_PROGBITS, offset, size) });
        writer.reserve_section_index();
    }
    writer.reserve_null_symbol_index();
    let symbols = map.functions().iter().map(|(name, body)| {
        writer.reserve_symbol_index(Some(text));
        Sym {
            name: Some(writer.add_string(name.as_bytes())),
            section: Some(text),
            st_info: elf::STB_GLOBAL << 4 | elf::STT_FUNC,
            st_other: 0,
            st_shndx: 0,
            st_value: layout.code + u64::from(body.start),
            st_size: body.len() as u64,
        }
    });
    let symbols: Vec<_> = symbols.collect();
    writer.reserve_symtab_section_index();
    writer.reserve_strtab_section_index();
    writer.reserve_shstrtab_section_index();
    writer.reserve_symtab();
    writer.reserve_strtab();
    writer.reserve_shstrtab();
    writer.reserve_section_headers();

    writer.write_file_header(&FileHeader {
        os_abi: elf::ELFOSABI_NONE,
        abi_version: 0,
        e_type: elf::ET_EXEC,
        e_machine: elf::EM_X86_64,
        e_entry: 0,
        e_flags: 0,
    })?;
    writer.write_align_program_headers();
    for (_, address, size, _, permission) in loaded {
        writer.write_program_header(&ProgramHeader {
            p_type: elf::PT_LOAD,
            p_flags: elf::PF_R | permission,
            p_offset: 0,
            p_vaddr: address,
            p_paddr: address,
            p_filesz: 0,
            p_memsz: size,
            p_align: 1,
        });
    }
    debug_sections.iter().for_each(|(_, contents)| writer.write(contents));
    writer.write_null_symbol();
    symbols.iter().for_each(|symbol| writer.write_symbol(symbol));
    writer.write_strtab();
    writer.write_shstrtab();
    writer.write_null_section_header();
    headers.iter().for_each(|header| writer.write_section_header(header));
    writer.write_symtab_section_header(1);
    writer.write_strtab_section_header();
    writer.write_shstrtab_section_header();
    Ok(file)
}

fn section(sh_type: u32, sh_offset: u64, sh_size: u64) -> SectionHeader {
    SectionHeader {
        name: None,
        sh_type,
        sh_flags: 0,
        sh_addr: 0,
        sh_offset,
        sh_size,
        sh_link: 0,
        sh_info: 0,
        sh_addralign: 1,
        sh_entsize: 0,
    }
}
