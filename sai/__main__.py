from sai.cli import main

main()
