from drr.cli import main

main()
