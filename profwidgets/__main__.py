from profwidgets.cli import main

raise SystemExit(main())
