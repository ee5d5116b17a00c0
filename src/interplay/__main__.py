from interplay.commands.main import main

main()
