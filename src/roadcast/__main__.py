from roadcast.cli import main

main()
