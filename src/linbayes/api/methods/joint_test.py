"""The joint test of several coefficients."""

from collections.abc import Sequence

from linbayes.api.methods.base import FitBase
from linbayes.core.checking import several
from linbayes.results.joint_test import JointTest, joint_test


class JointTestMethods(FitBase):
    def test(self, *names: str | Sequence[str]) -> JointTest:
        """Test whether several coefficients are all zero, by how far out zero lies in their joint posterior.

        Under the flat prior it equals the F test, and with `robust` or `cluster` Hotelling's test on the sandwich.

        Args:
            names: Coefficients, terms, or patterns such as "lead*" and "year[-*]".
        """
        return joint_test(self.posterior, [str(name) for each in names for name in several(each)])
