from polyprep.cli.main import main

main()
