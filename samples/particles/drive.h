/* A simulated drive among beacons: what the robot's sensors reported, and where it really was. */
enum { STEPS = 300, BEACONS = 6, ARENA = 100 };

typedef struct {
    double x, y, heading;
} Pose;

typedef struct {
    double distance, turn;  /* from the wheels */
    double ranges[BEACONS]; /* noisy, and now and then an echo that means nothing */
    Pose truth;
} Step;

typedef struct {
    double distance_noise, turn_noise, range_noise, echo_share;
    double beacon_x[BEACONS], beacon_y[BEACONS];
    Pose start;
    Step steps[STEPS];
} Drive;

/* Exits with a message if the file cannot be used. */
void simulate_drive(const char *path, Drive *drive);

/* A normal variate with mean 0, from the stream that `simulate_drive` seeds. */
double normal(double deviation);
