from sparkml_axnn.cli import main

main()
