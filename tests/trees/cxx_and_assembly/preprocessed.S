#define VALUE 2
.data
.long VALUE
.section .note.GNU-stack,"",%progbits
