from lightning_video.cli.main import main

if __name__ == "__main__":
    main()
