"""A provider plugin whose cloud is the folder that `CLOUD` names. `folder_sdk` says what it does."""
