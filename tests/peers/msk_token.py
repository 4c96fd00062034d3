"""AWS's signer for MSK, with its clock and its user agent fixed. scripts/msk-token has the arguments."""

import datetime
import os
import sys
from unittest import mock

from aws_msk_iam_sasl_signer import MSKAuthTokenProvider

region, unix_time, user_agent, key_id, secret, *session = sys.argv[1:]
os.environ.update(AWS_ACCESS_KEY_ID=key_id, AWS_SECRET_ACCESS_KEY=secret, AWS_SESSION_TOKEN="".join(session))
now = datetime.datetime.fromtimestamp(int(unix_time), datetime.timezone.utc)
with mock.patch("botocore.auth.get_current_datetime", lambda: now):
    with mock.patch.object(MSKAuthTokenProvider, "__get_user_agent__", lambda: user_agent):
        print(MSKAuthTokenProvider.generate_auth_token(region)[0])
