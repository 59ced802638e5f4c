/* Arm's MPS3 board with the AN547 image. Its SRAM stands in for flash, and QEMU loads .data in place. */
ENTRY(reset)
/* Without these, an empty .data would stretch the flash's segment up to it. */
PHDRS { vectors PT_LOAD; flash PT_LOAD; ram PT_LOAD; }
SECTIONS {
  .vectors 0 : { KEEP(*(.vectors)) } :vectors
  .text 0x01000000 : { flash_start = .; *(.text*) } :flash
  .rodata : { *(.rodata*) flash_end = .; }
  .data 0x21000000 : { data_start = .; *(.data*) data_end = .; } :ram
  .bss (NOLOAD) : { *(.bss*) }
  stack_bottom = 0x21380000;
  stack_top = 0x21400000;
  /DISCARD/ : { *(.ARM.exidx*) *(.ARM.extab*) }
}
