name: fallback-alert
version: 0.3.0
description: Alerts when Hermes falls back to another model, or its question never reaches the user.
provides_hooks:
  - pre_api_request
  - post_api_request
  - api_request_error
  - on_session_end
  - pre_approval_request
  - post_approval_response
