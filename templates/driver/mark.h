__asm__(".ident \"MARK\"");
