from polyprep.cli.main import run

run()
