"""Users' own C, as operations. The classes that users see are in api/."""
