"""The Line page, which the operator watches, and the routes that ask for an inspection."""
