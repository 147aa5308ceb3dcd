mkdir build
cat > build/compile_commands.json <<END
[{"directory": "$PWD/build", "file": "../work.c", "command": "cc -I../hidden -DFROM_THE_DATABASE -c ../work.c -o work.o"},
 {"directory": "$PWD/build", "file": "$PWD/main.c", "arguments": ["cc", "-c", "$PWD/main.c"]}]
END
