"""The ``lightning-video`` command. Each subcommand's module has ``main(arguments)``."""
