from looppunch.driver.cli.main import main

main()
