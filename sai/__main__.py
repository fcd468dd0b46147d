from sai.cli import program

program()
